/* SPDX-License-Identifier: GPL-2.0-only */
/* What /proc shows of sframed, which has no other way to say that it is stuck. */
#ifndef _CMD_DAEMON_TEST_H
#define _CMD_DAEMON_TEST_H

#include "common/util.h"

enum cache_state { CACHE_USABLE, CACHE_MISSING, CACHE_READ_ONLY, CACHE_FULL };

struct daemon_test {
	pid_t pid;
	bool stopped, frozen;
	char *cache; /* the directory, as sframed names it; free it */
	enum cache_state cache_state;
};

/* Fails if sframed is not in sight, as in another PID namespace. */
bool daemon_test_run(struct daemon_test *test);

#endif /* _CMD_DAEMON_TEST_H */
