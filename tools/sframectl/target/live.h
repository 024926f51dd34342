/* SPDX-License-Identifier: GPL-2.0-only */
/* A running process, as a target. These functions log why they fail. */
#ifndef _TARGET_LIVE_H
#define _TARGET_LIVE_H

#include "target.h"

struct live {
	struct target target;
	pid_t reader; /* a thread that is alive; the first may have exited */
};

/* Lists the threads and mappings. Call target_release() even if this fails. */
bool live_open(struct live *live, pid_t pid);
/* The same, but it logs nothing. Returns an error number, or 0. */
int live_read(struct live *live, pid_t pid);
bool live_is_running(const struct live *live);
/* Stops each thread just for its own walk. */
bool live_walk(struct live *live);

#endif /* _TARGET_LIVE_H */
