/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides when a code map is updated, and by whom. A task that maps code updates
 * its own. A worker updates any process for which a rescan is queued.
 */
#ifndef _SFU_PROCESS_RESCAN_H
#define _SFU_PROCESS_RESCAN_H

#include "process/process.h"

/* Any context. @process->mm must be alive. */
void sfu_rescan_queue(struct sfu_process *process);
/*
 * Any context, under RCU. A walk of the current task found no table. @process is
 * NULL if it is untracked, and @binary if the address is dirty. Returns whether
 * the table may still come.
 */
bool sfu_rescan_request_table(struct sfu_process *process,
			      struct sfu_binary *binary);
/* Any context. Has the worker done all that is worth waiting for? */
bool sfu_rescan_is_idle(void);

/* Any context but NMI. */
void sfu_rescan_queue_all(void);

/*
 * These may sleep, in task_work or an ioctl. They update the current process and
 * wait for its tables: the first for new code, the second for all that it lacks.
 */
void sfu_rescan_current(void);
void sfu_rescan_current_until(unsigned long deadline);

/* The rest may sleep, and are called one at a time. */
void sfu_rescan_enable(bool enabled);
/* Empties the queue, after the worker is disabled and every process removed. */
void sfu_rescan_drain(void);
/* Turns tracking on, and adds every process that exists. */
void sfu_rescan_track_all(void);
/* To be called once a tick. Adds the processes that the hooks failed to. */
void sfu_rescan_track_missed(void);

#endif /* _SFU_PROCESS_RESCAN_H */
