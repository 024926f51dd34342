/* SPDX-License-Identifier: GPL-2.0-only */
/* An end-to-end test of the module, run inside sframectl itself. */
#ifndef _CMD_SELF_TEST_H
#define _CMD_SELF_TEST_H

#include "common/ring.h"
#include "common/util.h"

struct self_test {
	struct perf_event_attr attr;
	const char *event; /* its name in perf */
	bool cold; /* whether the outer part of the stack is not resident */
	unsigned int nr_samples, nr_whole;
};

/* Chooses what plain "perf record" would: the most precise cycles, or a timer. */
void self_test_use_default(struct self_test *test);
void self_test_use_timer(struct self_test *test);

/*
 * Has perf sample a thread, and compares that with the calls it has made. Sets
 * errno if it cannot sample.
 */
bool self_test_run(struct self_test *test);

#endif /* _CMD_SELF_TEST_H */
