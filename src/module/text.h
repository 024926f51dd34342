/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Huge-page tools replace a file's code with an anonymous copy at the same
 * address. Such a copy keeps the file's table if its bytes equal the file's.
 * All of these need the mmap lock.
 */
#ifndef _SFU_TEXT_H
#define _SFU_TEXT_H

#include "space.h"

/* Atomic. A VMA of the file that @vma may be a copy of, or NULL. */
struct vm_area_struct *sfu_text_original(struct vm_area_struct *vma);

/* May sleep. Starts a job that compares, if @anonymous could be a copy. */
void sfu_text_check(struct sfu_space *space,
		    const struct sfu_mapping *anonymous);

#endif /* _SFU_TEXT_H */
