/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the functions that never return: what follows a call of one is not its. */
#ifndef _ANALYSIS_NORETURN_H
#define _ANALYSIS_NORETURN_H

#include "elf/image.h"

struct noreturn_finder {
	struct image *image;
	void *known; /* a search tree */
	u32 steps;
};

/* False where there is any doubt. */
bool never_returns(struct noreturn_finder *finder, u64 function);
void noreturn_release(struct noreturn_finder *finder);

#endif /* _ANALYSIS_NORETURN_H */
