/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A worker is a process that makes the result for one file. Only workers touch
 * files, since even closing one can block for ever.
 *
 * Whatever a worker parses may take it over. So it sends each fact that the daemon
 * relies on before it parses anything that could make it lie about that fact, and
 * the daemon accepts each kind of report only once, and only in order.
 */
#ifndef _SFRAMED_WORKER_H
#define _SFRAMED_WORKER_H

#include "entry.h"
#include "queue.h"

enum worker_task {
	TASK_FIND_PREPARED, /* and do not read all of the file */
	TASK_CONVERT_COPY,
	TASK_CONVERT_IN_PLACE, /* the table then holds for no other file */
};

enum report_kind {
	/* The worker has left the module and closed its device, so may be starved. */
	REPORT_OPENED = 1,
	/* Sent before it parses anything. */
	REPORT_READ,
	/*
	 * One of these is sent before it parses a debug file, if it has a copy.
	 * After REPORT_SHARED it waits for a byte, or to be killed.
	 */
	REPORT_SHARED, /* the table depends on nothing that a user can choose */
	REPORT_PRIVATE,
};

struct report {
	u32 kind;
	/* REPORT_READ. See struct request. */
	u8 may_link, trust_uuid;
	struct digest content; /* of the copy, if there is one */
	/* REPORT_SHARED. See locate_is_shared(). */
	u64 debug_stamp;
};

struct worker_setup {
	enum worker_task task;
	int control;
	int channel; /* a socket for reports */
	int result, copy; /* empty files */
};

/* Returns the worker's pid, or -1. */
pid_t worker_start(const struct request *request,
		   const struct worker_setup *setup);

#endif /* _SFRAMED_WORKER_H */
