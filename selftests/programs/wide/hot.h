/* SPDX-License-Identifier: GPL-2.0-only */
/* For programs that are either sampled, while they are named "hot", or stepped. */
#ifndef _WIDE_HOT_H
#define _WIDE_HOT_H

#include <stdbool.h>
#include <sys/prctl.h>
#include <time.h>

#include "../marks.h"

#define STEPPED_ROUNDS 2

static int rounds_left = STEPPED_ROUNDS, spins = 3;
static clock_t deadline;

/* Call before the first stays_hot(), outside the stepped part. */
static inline void choose_duration(void)
{
	if (getenv("MARKS"))
		return;
	spins = 100000;
	deadline = clock() + CLOCKS_PER_SEC / 2;
}

/* True for half a second of CPU time, or for a few rounds if stepped. */
static KEEP __attribute__((unused)) bool stays_hot(void)
{
	static bool named;

	if (!deadline)
		return rounds_left-- > 0;
	if (!named)
		named = !prctl(PR_SET_NAME, "hot");
	if (clock() < deadline)
		return true;
	prctl(PR_SET_NAME, "cold");
	return false;
}

static KEEP __attribute__((unused)) void spin(void)
{
	int i;

	while (stays_hot())
		for (i = 0; i < spins; i++)
			USE(i);
}

#endif /* _WIDE_HOT_H */
