/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Compares stacks and keeps score. A mismatch is excused only during a stack
 * switch, or where the program's own CFI is wrong.
 */
#ifndef _STEP_CHECK_SCORE_H
#define _STEP_CHECK_SCORE_H

#include "process.h"
#include "sampler.h"

struct miss {
	char *location, *detail;
	struct stack *ours;
	u32 nr_right; /* of its frames, from the innermost */
	bool wrong, cfi_is_wrong;
};

/* One thread's misses in a row, up to now. */
struct streak {
	VECTOR(struct miss) misses;
};

struct step {
	struct process *process;
	pid_t tid;
	const struct stack *ours, *expected;
};

void score_add(struct streak *streak, const struct step *step);
/* @arrival is the new stack if the streak has ended in a switch, or else NULL. */
void score_end_streak(struct streak *streak, const struct stack *arrival);
u64 score_steps(void);
/* Prints the score. Returns whether it is within the limits. */
bool score_report(double min_whole_percent, bool allow_wrong_cfi);

#endif /* _STEP_CHECK_SCORE_H */
