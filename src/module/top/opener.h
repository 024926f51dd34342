/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Notices that a profiler is being opened, and keeps the task that opens it until
 * the tables that it needs are there, for start_wait_ms at most.
 */
#ifndef _SFU_TOP_OPENER_H
#define _SFU_TOP_OPENER_H

/* These may sleep. */
int sfu_opener_init(void);
/* If a profiler is older than the module, insmod waits in its place. */
void sfu_opener_start(void);
void sfu_opener_exit(void);

#endif /* _SFU_TOP_OPENER_H */
