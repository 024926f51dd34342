/* SPDX-License-Identifier: GPL-2.0-only */
/* Mends CFI that toolchains and C libraries are known to get wrong. */
#ifndef _CONVERT_FIXUP_H
#define _CONVERT_FIXUP_H

#include "cfi/row_list.h"
#include "elf/image.h"

void mend_function(struct image *image, struct draft *draft);
/* @next follows @draft in the CFI. */
void mend_pair(struct image *image, struct draft *draft,
	       const struct draft *next);
void mend_go_function(struct image *image, struct draft *draft);

#endif /* _CONVERT_FIXUP_H */
