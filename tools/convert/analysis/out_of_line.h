/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A compiler may put a rare call at the end of its function, and follow it with a
 * jump back. OCaml's CFI gives all such code the same frame, wherever it is
 * reached from. A jump leaves the frame alone, so its target shows the true one.
 */
#ifndef _ANALYSIS_OUT_OF_LINE_H
#define _ANALYSIS_OUT_OF_LINE_H

#include "cfi/row_list.h"
#include "elf/image.h"

void fix_up_out_of_line_calls(struct image *image, struct row_list *list);
/* That is slow, so a large file gets it only if this is true. */
bool has_ocaml_runtime(struct image *image);

#endif /* _ANALYSIS_OUT_OF_LINE_H */
