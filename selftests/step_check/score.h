/* SPDX-License-Identifier: GPL-2.0-only */
/* Compares stacks, excuses the two kinds of miss that may be, and keeps score. */
#ifndef _STEP_CHECK_SCORE_H
#define _STEP_CHECK_SCORE_H

#include "process.h"
#include "sampler.h"

struct miss {
	char *place, *detail;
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

void verdict_add(struct streak *streak, const struct step *step);
/* With @switched, the streak has ended in a switch of stacks. */
void verdict_end_streak(struct streak *streak, bool switched);
u64 verdict_steps(void);
/* Prints the score. Returns whether it is within the limits. */
bool verdict_report(double min_whole_percent, bool allow_wrong_cfi);

#endif /* _STEP_CHECK_SCORE_H */
