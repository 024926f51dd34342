/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses at which a file says that functions begin. */
#ifndef _CONVERT_ENTRIES_H
#define _CONVERT_ENTRIES_H

#include "flow.h"

void entries_find(struct image *image, bool with_symbols, struct flow *flow);

#endif /* _CONVERT_ENTRIES_H */
