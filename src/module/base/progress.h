/* SPDX-License-Identifier: GPL-2.0-only */
/* Waiting for the module's background work. */
#ifndef _SFU_BASE_PROGRESS_H
#define _SFU_BASE_PROGRESS_H

#include <linux/ktime.h>
#include <linux/wait.h>

/*
 * Woken when a tick, a rescan or a fetch ends. It is for profilers that are
 * starting; a task that needs one table waits on that table's binary instead.
 */
extern struct wait_queue_head sfu_progress;

/* Any context but NMI. */
void sfu_progress_wake(void);

/*
 * May sleep, killably and freezably, until @done returns true. Returns false if
 * @deadline passed first.
 */
bool sfu_wait_until(struct wait_queue_head *queue, bool (*done)(void *argument),
		    void *argument, ktime_t deadline);

#endif /* _SFU_BASE_PROGRESS_H */
