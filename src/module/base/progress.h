/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One wait queue for every task that waits for the module's background work.
 * Whoever finishes a piece of that work wakes all waiters, and each of them
 * checks its own condition again.
 */
#ifndef _SFU_BASE_PROGRESS_H
#define _SFU_BASE_PROGRESS_H

#include <linux/wait.h>

extern struct wait_queue_head sfu_progress;

/* Any context but NMI. */
void sfu_progress_wake(void);

/*
 * May sleep, killably and freezably, until @done returns true. Returns false if
 * @timeout jiffies passed first.
 */
bool sfu_progress_wait(bool (*done)(void *argument), void *argument,
		       long timeout);

#endif /* _SFU_BASE_PROGRESS_H */
