/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a task wait for the tables of its process, for map_wait_ms at most. */
#ifndef _SFU_PROCESS_TABLE_WAIT_H
#define _SFU_PROCESS_TABLE_WAIT_H

#include "process/process.h"

/* Task context. Is the current task one that may be kept waiting? */
bool sfu_task_may_wait(void);
/* Task context. Counts a wait for tables that ran out of time. */
void sfu_table_wait_timed_out(void);

/* May sleep, killably and freezably, and for no more than @timeout jiffies. */
void sfu_wait_for_tables(struct sfu_process *process, unsigned long timeout);

#endif /* _SFU_PROCESS_TABLE_WAIT_H */
