/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * To avoid errata of the Cortex-A53, arm64 linkers move single instructions out of
 * functions. A branch takes the instruction's place, and another leads back. Such a
 * detour has no CFI and looks like a tail call, but runs in the function's frame.
 */
#ifndef _CONVERT_DETOURS_H
#define _CONVERT_DETOURS_H

#include "elf/image.h"
#include "sframe/encoder.h"

struct detours {
	struct image *image;
	struct encoder *encoder;
	struct blob sealed; /* the rules so far, once a detour has needed them */
};

/* Gives each detour in the range the rules of the place that it was moved from. */
void detours_search(struct detours *detours, u64 start, u64 end);
void detours_release(struct detours *detours);

#endif /* _CONVERT_DETOURS_H */
