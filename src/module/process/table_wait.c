// SPDX-License-Identifier: GPL-2.0-only
#include <linux/freezer.h>
#include <linux/sched/prio.h>
#include <linux/sched/signal.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/progress.h"
#include "process/table_wait.h"
#include "process/update.h"
#include "process/watch.h"
#include "table/daemon.h"

/* A process that has not waited for this long gets all of map_wait_ms again. */
#define RENEWAL_PERIOD (60 * HZ)
/*
 * A shorter allowance is a promise to a bystander. Its tables are then made at
 * idle priority, so that making them does not slow it either.
 */
#define LONG_WAIT_MS 100
/* Kept back from such an allowance, since the task also has to wake up. */
#define WAKE_UP_NS (300 * NSEC_PER_USEC)
#define DAEMON_CHECK_MS 50

/*
 * exec runs task_work early, under a lock that ptrace and /proc wait for. For a
 * traced task it runs it again at the end, which is that task's one chance to wait.
 */
static bool holds_exec_lock(void)
{
	return current->in_execve &&
	       mutex_is_locked(&current->signal->cred_guard_mutex);
}

/* The wait is in task_work, which also runs in exec, at exit and for freezing. */
bool sfu_task_may_wait(void)
{
	return !holds_exec_lock() && !(current->flags & PF_EXITING) &&
	       !freezing(current) && current->normal_prio >= MAX_RT_PRIO &&
	       !is_global_init(current) && !sfu_daemon_is_current();
}

bool sfu_wait_for_daemon(struct wait_queue_head *queue,
			 bool (*done)(void *argument), void *argument,
			 ktime_t deadline)
{
	while (!sfu_wait_until(queue, done, argument,
			       min(deadline, ktime_add_ms(ktime_get(),
							  DAEMON_CHECK_MS)))) {
		if (ktime_get() >= deadline || sfu_daemon_is_stalled()) {
			sfu_count(waits_timed_out);
			return false;
		}
		sfu_daemon_wake();
	}
	return true;
}

/* Holds the first binary in @left that is being fetched, and moves past it. */
static struct sfu_binary *next_pending(struct sfu_process *process,
				       struct sfu_range *left)
{
	struct sfu_binary *pending = NULL;
	const struct sfu_code_map *map;
	struct sfu_code_range range;

	rcu_read_lock();
	map = rcu_dereference(process->map);
	sfu_for_each_code_range(range, map, left) {
		if (range.binary && sfu_binary_is_fetching(range.binary)) {
			pending = range.binary;
			sfu_binary_hold(pending);
			left->start = range.end;
			break;
		}
	}
	rcu_read_unlock();
	return pending;
}

static bool is_fetched(void *binary)
{
	return !sfu_binary_is_fetching(binary);
}

static bool texts_are_checked(void *argument)
{
	const struct sfu_process *process = argument;

	return !atomic_read(&process->text_checks);
}

static struct sfu_range awaited_range(struct sfu_process *process)
{
	return (struct sfu_range){ READ_ONCE(process->awaited.start),
				   READ_ONCE(process->awaited.end) };
}

/* Keeps the next wait from going through all that this one has. */
static void forget_awaited(struct sfu_process *process)
{
	struct sfu_binary *pending;
	struct sfu_range left;

	if (!READ_ONCE(process->awaited.end) || !mutex_trylock(&process->lock))
		return;
	left = process->awaited;
	pending = next_pending(process, &left);
	if (!pending)
		WRITE_ONCE(process->awaited.end, 0);
	mutex_unlock(&process->lock);
	sfu_binary_put(pending);
}

static void wait_for_fetches(struct sfu_process *process, bool hurry,
			     ktime_t deadline)
{
	struct sfu_binary *pending;
	struct sfu_range left;
	bool in_time;

	in_time = sfu_wait_for_daemon(&process->texts_checked,
				      texts_are_checked, process, deadline);
	left = awaited_range(process);
	if (hurry)
		sfu_process_hurry(process, &left);
	while (in_time && (pending = next_pending(process, &left))) {
		in_time = sfu_wait_for_daemon(&pending->fetched, is_fetched,
					      pending, deadline);
		sfu_binary_put(pending);
	}
	forget_awaited(process);
}

static bool is_worth_waiting(struct sfu_process *process, ktime_t deadline)
{
	return (!texts_are_checked(process) ||
		READ_ONCE(process->awaited.end)) &&
	       ktime_get() < deadline && !sfu_daemon_is_stalled() &&
	       sfu_task_may_wait();
}

void sfu_wait_for_tables_of(struct sfu_process *process, ktime_t deadline)
{
	if (is_worth_waiting(process, deadline))
		wait_for_fetches(process, true, deadline);
}

static unsigned int allowance_ms(struct sfu_process *process)
{
	if (test_bit(SFU_PROCESS_SELF, &process->flags) ||
	    sfu_current_is_profilers_own())
		return READ_ONCE(sfu_params.map_wait_ms);
	/* map_wait_ms=0 has always meant that no process waits. */
	return sfu_task_is_watched(current) ?
		       min(READ_ONCE(sfu_params.others_wait_ms),
			   READ_ONCE(sfu_params.map_wait_ms)) :
		       0;
}

void sfu_wait_for_tables(struct sfu_process *process, ktime_t deadline)
{
	s64 allowance, left, reserved = 0;
	bool is_long;
	ktime_t start;

	if (!is_worth_waiting(process, deadline))
		return;
	allowance = ms_to_ktime(allowance_ms(process));
	is_long = allowance >= ms_to_ktime(LONG_WAIT_MS);
	if (is_long &&
	    time_after(jiffies, READ_ONCE(process->waited_at) + RENEWAL_PERIOD))
		atomic64_set(&process->waited_ns, 0);
	left = allowance - atomic64_read(&process->waited_ns);
	if (!is_long) {
		/* Take all of it, so that no other thread spends it too. */
		reserved = left;
		left -= WAKE_UP_NS;
	}
	if (left <= 0)
		return;
	forget_awaited(process);
	if (!is_worth_waiting(process, deadline))
		return;

	sfu_count(waits);
	atomic64_add(reserved, &process->waited_ns);
	WRITE_ONCE(process->waited_at, jiffies);
	start = ktime_get();
	wait_for_fetches(process, is_long, min(deadline, start + left));
	atomic64_add(ktime_get() - start - reserved, &process->waited_ns);
}
