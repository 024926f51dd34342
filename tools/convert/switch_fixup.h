/* SPDX-License-Identifier: GPL-2.0-only */
/* Fix-ups for the CFI of code that switches stacks: OCaml, libffi and fibers. */
#ifndef _CONVERT_SWITCH_FIXUP_H
#define _CONVERT_SWITCH_FIXUP_H

#include "cfi/row_list.h"
#include "elf/image.h"

void fix_up_switches(struct image *image, struct row_list *list);
/* This reads all of a short function, so call it only for a suspect one. */
void fix_up_entry_stub(struct image *image, struct row_list *list);

#endif /* _CONVERT_SWITCH_FIXUP_H */
