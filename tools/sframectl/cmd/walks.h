/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Samples processes as perf would, and reads the module's account of each walk. The
 * functions log why they fail.
 */
#ifndef _CMD_WALKS_H
#define _CMD_WALKS_H

#include "common/control.h"
#include "common/ring.h"

struct walks {
	struct sfu_trace_info info;
	VECTOR(struct ring)
	rings; /* one for each CPU, whose fd is 0 at first */
	VECTOR(int) others;
};

/* Call walks_close() even if this fails. */
bool walks_open(struct walks *walks);
void walks_close(struct walks *walks);

/* These two also follow the children that come later. */
bool walks_add_tree(struct walks *walks, pid_t pid);
/* Returns the pid, or -1. With @quiet, its output goes to standard error. */
pid_t walks_add_command(struct walks *walks, char **command, bool quiet);
/* @cgroup is NULL for the whole machine. */
bool walks_add_cgroup(struct walks *walks, const char *cgroup);

/* Returns the process, or 0 if there is no walk to read now. */
pid_t walks_next(struct walks *walks, struct sfu_walk_end *walk);

#endif /* _CMD_WALKS_H */
