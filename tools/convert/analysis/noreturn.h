/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds functions that never return. The bytes after a call to one may belong
 * to another function.
 */
#ifndef _ANALYSIS_NORETURN_H
#define _ANALYSIS_NORETURN_H

#include "elf/image.h"

struct noreturn_finder {
	struct image *image;
	void *known; /* search tree of results so far */
	u32 nr_decoded;
};

/* False where there is any doubt. */
bool never_returns(struct noreturn_finder *finder, u64 function);
/* False where there is any doubt too, so both may be false. */
bool surely_returns(struct noreturn_finder *finder, u64 function);
void noreturn_release(struct noreturn_finder *finder);

#endif /* _ANALYSIS_NORETURN_H */
