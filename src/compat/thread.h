/* SPDX-License-Identifier: GPL-2.0-only */
/* What each architecture keeps of a thread. Any context. */
#ifndef _SFU_COMPAT_THREAD_H
#define _SFU_COMPAT_THREAD_H

#include <linux/sched.h>
#include <linux/sched/coredump.h>
#include <linux/string.h>
#ifdef SFU_HAVE_EXEC_STATE
#include <linux/sched/exec_state.h>
#endif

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

/*
 * Any context, under RCU. May the current task's user read its memory? Newer kernels
 * keep that in the task, and no longer in its mm.
 */
static inline bool sfu_current_is_dumpable(void)
{
#ifdef SFU_HAVE_EXEC_STATE
	return READ_ONCE(rcu_dereference_raw(current->exec_state)->dumpable) ==
	       TASK_DUMPABLE_OWNER;
#else
	return get_dumpable(current->mm) == SUID_DUMP_USER;
#endif
}

#endif /* _SFU_COMPAT_THREAD_H */
