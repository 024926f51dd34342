/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out whether the kernel really calls each function that is hooked. */
#ifndef _CMD_HOOK_TEST_H
#define _CMD_HOOK_TEST_H

#include "common/util.h"

struct hook_test {
	unsigned int nr_fired;
	char *silent; /* the names of those that did not fire, or NULL; free it */
	bool ftrace_untried; /* tracefs could not be used, so that hook is left out */
};

/* This process must be collecting stacks, so that the hooks are on. */
void hook_test_run(struct hook_test *test);

#endif /* _CMD_HOOK_TEST_H */
