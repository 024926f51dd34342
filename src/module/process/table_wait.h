/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides which tasks wait for tables, and for how long. */
#ifndef _SFU_PROCESS_TABLE_WAIT_H
#define _SFU_PROCESS_TABLE_WAIT_H

#include <linux/ktime.h>

#include "process/process.h"

/* Task context. Is the current task one that may be kept waiting? */
bool sfu_task_may_wait(void);

/*
 * The rest may sleep, killably and freezably, and count a wait that fails. This
 * one is sfu_wait_until(), except that it gives up if sframed stops taking work.
 */
bool sfu_wait_for_daemon(struct wait_queue_head *queue,
			 bool (*done)(void *argument), void *argument,
			 ktime_t deadline);
/* For a profiler, which waits for the tables of a process that it watches. */
void sfu_wait_for_tables_of(struct sfu_process *process, ktime_t deadline);
/* For the current process, within its allowance and until @deadline at most. */
void sfu_wait_for_tables(struct sfu_process *process, ktime_t deadline);

#endif /* _SFU_PROCESS_TABLE_WAIT_H */
