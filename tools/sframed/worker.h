/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A worker is a process that makes the entry for one file. Only workers touch
 * files, since even closing one can block for ever.
 */
#ifndef _SFRAMED_WORKER_H
#define _SFRAMED_WORKER_H

#include "entry.h"

/* Returns the worker's pid, or -1. The worker writes its entry to @result. */
pid_t worker_start(int control, const struct sfu_request *request,
		   const struct entry_key *key, int result);

#endif /* _SFRAMED_WORKER_H */
