/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Counts the distinct cache lines and pages of data that instrumented code touches.
 * The compiler does not instrument a function's own local variables.
 */
#ifndef _BENCH_TOUCHES_H
#define _BENCH_TOUCHES_H

struct touches {
	double lines, pages, stack_lines;
};

/* Addresses from @sp up count as stack. */
void touches_start(const void *sp);
/* Adds the counts to @total. */
void touches_stop(struct touches *total);

#endif /* _BENCH_TOUCHES_H */
