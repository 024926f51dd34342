/* SPDX-License-Identifier: GPL-2.0-only */
/* What each architecture keeps of a thread. Any context. */
#ifndef _SFU_COMPAT_THREAD_H
#define _SFU_COMPAT_THREAD_H

#include <linux/sched.h>
#include <linux/string.h>

/* As of the last context switch, if the thread has changed it directly. */
static inline unsigned long sfu_thread_pointer(void)
{
#ifdef CONFIG_X86_64
	return current->thread.fsbase;
#else
	return current->thread.uw.tp_value;
#endif
}

/* Has a perf event been tied to this thread? The field was an array before 6.2. */
static inline bool sfu_thread_has_events(void)
{
	return memchr_inv(&current->perf_event_ctxp, 0,
			  sizeof(current->perf_event_ctxp));
}

/* For a task other than the current one. */
static inline bool sfu_task_is_on_cpu(struct task_struct *task)
{
#ifdef CONFIG_SMP
	/* Pairs with the scheduler's release, after the task's last instruction. */
	return smp_load_acquire(&task->on_cpu);
#else
	return false;
#endif
}

#endif /* _SFU_COMPAT_THREAD_H */
