/* SPDX-License-Identifier: GPL-2.0-only */
/* The addresses at which a file says that functions begin. */
#ifndef _ANALYSIS_ENTRIES_H
#define _ANALYSIS_ENTRIES_H

#include "analysis.h"

void entries_find(struct image *image, bool with_symbols,
		  struct analysis *analysis);

#endif /* _ANALYSIS_ENTRIES_H */
