// SPDX-License-Identifier: GPL-2.0-only
#include <linux/compat.h>
#include <linux/sched/task.h>
#include <linux/sched/task_stack.h>

#include <asm/syscall.h>
#include <asm/unistd.h>

#include "base/params.h"
#include "base/progress.h"
#include "base/task_callback.h"
#include "compat/hook.h"
#include "compat/symbols.h"
#include "process/rescan.h"
#include "process/table_wait.h"
#include "process/watch.h"
#include "table/daemon.h"
#include "table/fetch.h"
#include "top/activation.h"
#include "top/opener.h"

/*
 * Tables that are not urgent get only idle time, of which a busy machine has none.
 * A profiler stops waiting for them when none has come for this part of its time.
 */
#define PATIENCE_SHARE 40

static bool running;
static unsigned long widened_at; /* jiffies */

static unsigned long start_wait(void)
{
	return msecs_to_jiffies(READ_ONCE(sfu_params.start_wait_ms));
}

static ktime_t deadline_from(unsigned long start)
{
	long left = start + start_wait() - jiffies;

	return left > 0 && sfu_task_may_wait() ?
		       ktime_get() + jiffies_to_nsecs(left) :
		       0;
}

static bool is_settled(void *unused)
{
	return sfu_activation_is_settled();
}

static bool kick_and_wait(ktime_t deadline)
{
	sfu_activation_kick();
	return sfu_wait_until(&sfu_progress, is_settled, NULL, deadline);
}

/* Returns false if the system call has failed, and nobody collects stacks. */
static bool switch_on(void)
{
	if (!sfu_callchain_buffers_exist())
		return false;
	if (!sfu_activation_keep_on())
		kick_and_wait(deadline_from(jiffies));
	return true;
}

static bool tables_are_fetched(void *last_id)
{
	return sfu_fetches_done_up_to(*(u64 *)last_id) ||
	       (!sfu_daemon_has_urgent() && sfu_daemon_is_attached() &&
		time_after(jiffies, sfu_fetches_changed_at() +
					    start_wait() / PATIENCE_SHARE));
}

/* Waits for the tables of the watched processes that are running now. */
static void wait_for_all(ktime_t deadline)
{
	u64 last_id;

	if (!deadline ||
	    !sfu_wait_until(&sfu_progress, is_settled, NULL, deadline) ||
	    sfu_daemon_is_stalled())
		return;
	last_id = sfu_fetches_last_id();
	sfu_wait_for_daemon(&sfu_progress, tables_are_fetched, &last_id,
			    deadline);
}

/* Only a privileged task gets here. */
static void watch_many(void)
{
	bool is_new = sfu_watch_add_profiler();

	sfu_watch_widen();
	/* A profiler opens an event for each CPU, and must not wait for each. */
	if (is_new)
		WRITE_ONCE(widened_at, jiffies);
	if (is_new || !sfu_all_are_watched())
		sfu_activation_kick();
	wait_for_all(deadline_from(READ_ONCE(widened_at)));
}

static bool is_rescanned(void *argument)
{
	const struct sfu_process *process = argument;

	return !test_bit(SFU_PROCESS_URGENT, &process->flags);
}

static void watch_task(struct task_struct *task)
{
	struct sfu_process *process = NULL;
	unsigned long opened_at;
	ktime_t deadline;

	task_lock(task);
	if (task->mm && !(task->flags & PF_KTHREAD))
		process = sfu_process_get_or_add(task, GFP_ATOMIC);
	opened_at = process ? READ_ONCE(process->opened_at) : 0;
	/* A profiler opens an event for each thread, and must not wait for each. */
	if (process && !(opened_at &&
			 time_before(jiffies, opened_at + 2 * start_wait()))) {
		opened_at = jiffies;
		WRITE_ONCE(process->opened_at, opened_at);
		WRITE_ONCE(process->watched_at, opened_at);
		set_bit(SFU_PROCESS_URGENT, &process->flags);
		sfu_rescan_queue(process);
	}
	task_unlock(task);
	deadline = deadline_from(opened_at);
	if (process &&
	    sfu_wait_until(&sfu_progress, is_rescanned, process, deadline))
		sfu_wait_for_tables_of(process, deadline);
	sfu_process_put(process);
}

/*
 * In task_work, as perf_event_open() returns. If that has failed, the last event
 * is an older one, and it does no harm to deal with that again.
 */
static void event_opened(void)
{
	enum sfu_watch_scope scope = SFU_WATCH_NONE;
	struct task_struct *target = NULL;
	const struct perf_event *event;

	mutex_lock(&current->perf_event_mutex);
	if (!list_empty(&current->perf_event_list)) {
		event = list_last_entry(&current->perf_event_list,
					struct perf_event, owner_entry);
		scope = sfu_event_watch_scope(event);
		/* The code that a task has before its exec will not be sampled. */
		if (scope == SFU_WATCH_TASK &&
		    !(event->attr.disabled && event->attr.enable_on_exec))
			target = get_task_struct(event->hw.target);
	}
	mutex_unlock(&current->perf_event_mutex);

	if (scope != SFU_WATCH_NONE && switch_on()) {
		if (target)
			watch_task(target);
		else if (scope != SFU_WATCH_TASK)
			watch_many();
	}
	if (target)
		put_task_struct(target);
}

/* In task_work, as bpf() returns. A BPF program can run in any task. */
static void bpf_opened(void)
{
	if (switch_on())
		watch_many();
}

/*
 * perf and BPF call this function before they collect any stack. They hold locks
 * there, and may yet refuse the caller, so the work waits for the call to return.
 */
SFU_HANDLER(on_get_callchain_buffers)
{
	bool is_bpf = !in_compat_syscall() &&
		      syscall_get_nr(current, task_pt_regs(current)) ==
			      __NR_bpf;

	if (READ_ONCE(running))
		sfu_task_callback_queue(is_bpf ? bpf_opened : event_opened);
}

static struct sfu_hook hook = { .function = "get_callchain_buffers",
				.handler = on_get_callchain_buffers };

int __init sfu_opener_init(void)
{
	int err = sfu_hooks_prepare(&hook, 1) ?: sfu_hooks_enable(&hook, 1);

	if (err)
		sfu_hooks_release(&hook, 1);
	return err;
}

void __init sfu_opener_start(void)
{
	WRITE_ONCE(running, true);
	/* Profilers may be older than the module. */
	sfu_watch_widen();
	sfu_activation_kick();
	wait_for_all(deadline_from(jiffies));
}

void sfu_opener_exit(void)
{
	sfu_hooks_release(&hook, 1);
}
