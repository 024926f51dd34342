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
/* Any context. Have the workers done all that is worth waiting for? */
bool sfu_rescan_is_idle(void);
bool sfu_rescan_is_enabled(void);

/*
 * These may sleep, in task_work or an ioctl. They update the current process and
 * wait for its tables: the first for new code, the second also for what mremap()
 * has added, and the third for all that it lacks, until @deadline in jiffies.
 */
void sfu_rescan_current(void);
void sfu_rescan_current_grown(const struct sfu_range *grown);
void sfu_rescan_current_until(unsigned long deadline);

/* May sleep. */
void sfu_rescan_queue_all(void);

/* The rest may sleep, and are called one at a time. */
int sfu_rescan_init(void);
void sfu_rescan_exit(void);
void sfu_rescan_enable(bool enabled);
/* Empties the queue, after the workers are disabled and every process removed. */
void sfu_rescan_drain(void);
/*
 * To be called once a tick, while tracking is on. Adds the processes that are
 * watched and removes the others, if that has @changed or a hook has missed one.
 */
void sfu_rescan_track_watched(bool changed);

#endif /* _SFU_PROCESS_RESCAN_H */
