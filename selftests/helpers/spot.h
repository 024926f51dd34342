/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests that take their own stack, and compare it with libgcc's. */
#ifndef _HELPERS_SPOT_H
#define _HELPERS_SPOT_H

#include <err.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "../programs/marks.h"
#include "sampler.h"

#define RING_SIZE (1 << 20)
#define EXIT_SKIP 4

static inline __attribute__((always_inline)) void ask_libgcc(struct stack *stack)
{
	stack->count = backtrace((void **)stack->frames, MAX_FRAMES);
}

static inline void expect_frames(const char *what, const u64 *ours, u32 count,
				 const u64 *expected, u32 expected_count)
{
	u32 i;

	if (count == expected_count &&
	    !memcmp(ours, expected, count * sizeof(u64)))
		return;
	for (i = 0; i < sfu_max(count, expected_count); i++)
		printf("%16" PRIx64 " %16" PRIx64 "\n", i < count ? ours[i] : 0,
		       i < expected_count ? expected[i] : 0);
	errx(1, "%s: the stack (left) is not as expected (right)", what);
}

/* This program's code lies at the same offset in its file as in memory. */
static inline u64 file_offset(const void *code)
{
	extern const char __ehdr_start[];

	return (const char *)code - __ehdr_start;
}

#endif /* _HELPERS_SPOT_H */
