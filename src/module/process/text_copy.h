/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Huge-page tools replace a file's code with an anonymous copy at the same
 * address. Such a text copy gets the file's table if its bytes equal the file's.
 * The caller of these holds the mmap lock.
 */
#ifndef _SFU_PROCESS_TEXT_COPY_H
#define _SFU_PROCESS_TEXT_COPY_H

#include "process/process.h"

/* May sleep, under the mmap read lock. @range is a copy of its binary's code. */
typedef void sfu_text_match_fn(struct sfu_process *process,
			       const struct sfu_code_range *range);

/* Atomic. Returns a VMA of the file that @vma may be a copy of, or NULL. */
struct vm_area_struct *sfu_text_copy_source(struct vm_area_struct *vma);

/*
 * May sleep. If @anonymous could be a text copy, has the read pool compare it
 * with the file and call @on_match for each part that is equal.
 */
void sfu_text_copy_check(struct sfu_process *process,
			 const struct sfu_code_range *anonymous,
			 sfu_text_match_fn *on_match);

#endif /* _SFU_PROCESS_TEXT_COPY_H */
