/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs a function when the current task next returns to user mode, where it may
 * sleep. This is task_work for ftrace hooks, which can neither sleep nor
 * allocate, so the work items come from a fixed pool.
 */
#ifndef _SFU_BASE_TASK_CALLBACK_H
#define _SFU_BASE_TASK_CALLBACK_H

#include <linux/types.h>

void sfu_task_callbacks_init(void);

/*
 * Task context, atomic. A function that is already queued for this task runs
 * only once. Returns false if the task never runs user code or the pool is full.
 */
bool sfu_task_callback_queue(void (*function)(void));

/*
 * May sleep. Cancels the callbacks of tasks that have stayed in the kernel for
 * long, because each callback holds a reference that would make rmmod fail.
 */
void sfu_task_callbacks_expire(void);

#endif /* _SFU_BASE_TASK_CALLBACK_H */
