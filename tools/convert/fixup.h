/* SPDX-License-Identifier: GPL-2.0-only */
/* Fixes up CFI that toolchains and C libraries are known to get wrong. */
#ifndef _CONVERT_FIXUP_H
#define _CONVERT_FIXUP_H

#include "cfi/row_list.h"
#include "elf/image.h"

void fix_up_function(struct image *image, struct row_list *list);
/* @next follows @list in the CFI. */
void fix_up_pair(struct image *image, struct row_list *list,
		 const struct row_list *next);
void fix_up_go_function(struct image *image, struct row_list *list);

#endif /* _CONVERT_FIXUP_H */
