/* SPDX-License-Identifier: GPL-2.0-only */
/* For programs that are either sampled, while they are named "hot", or stepped. */
#ifndef _WIDE_HOT_H
#define _WIDE_HOT_H

#include <stdbool.h>
#include <sys/prctl.h>
#include <time.h>

#include "../marks.h"

#define STEPPED_ROUNDS 2
/* While a busy host pauses the guest, the clock runs on but no samples are taken. */
#define LONGEST_GAP (CLOCKS_PER_SEC / 250)

static int rounds_left = STEPPED_ROUNDS, spins = 3;
static clock_t time_left, last_look;

/* Call before the first stays_hot(), outside the stepped part. */
static inline void choose_duration(void)
{
	if (getenv("MARKS"))
		return;
	spins = 100000;
	time_left = CLOCKS_PER_SEC / 2;
	last_look = clock();
}

/* True for at least half a second of CPU time, or for a few rounds if stepped. */
static KEEP __attribute__((unused)) bool stays_hot(void)
{
	static bool named;
	clock_t gap;

	if (!last_look)
		return rounds_left-- > 0;
	if (!named)
		named = !prctl(PR_SET_NAME, "hot");
	gap = clock() - last_look;
	last_look += gap;
	time_left -= gap < LONGEST_GAP ? gap : LONGEST_GAP;
	if (time_left > 0)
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
