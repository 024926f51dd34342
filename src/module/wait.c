// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/freezer.h>
#include <linux/sched/prio.h>
#include <linux/sched/signal.h>

#include "demand.h"
#include "request.h"
#include "stats.h"
#include "track.h"
#include "wait.h"

/* A process gets its budget back after it has not waited for this long. */
#define BUDGET_RENEWAL (60 * HZ)

static DECLARE_WAIT_QUEUE_HEAD(waiters);
/* A user can stall a worker at will, which must not end the waits of others. */
static DECLARE_BITMAP(suspended, SFU_NR_ACCOUNTS);

static unsigned int current_account(void)
{
	return sfu_account(__kuid_val(current_uid()));
}

bool sfu_wait_is_suspended(void)
{
	return test_bit(current_account(), suspended);
}

void sfu_wait_wake(void)
{
	wake_up_all(&waiters);
}

void sfu_wait_resume(void)
{
	unsigned int account;

	for_each_set_bit(account, suspended, SFU_NR_ACCOUNTS)
		clear_bit(account, suspended);
	sfu_wait_wake();
}

static void timed_out(void)
{
	sfu_count(waits_timed_out);
	/* Otherwise it was a slow file, which says nothing of others. */
	if (sfu_daemon_has_requests())
		set_bit(current_account(), suspended);
	sfu_wait_wake();
}

/* task_work also runs inside exec, before the freezer and at exit. */
static bool may_wait(void)
{
	return !current->in_execve && !(current->flags & PF_EXITING) &&
	       !freezing(current) && current->normal_prio >= MAX_RT_PRIO &&
	       !is_global_init(current) && !sfu_daemon_is_current();
}

/* Returns false if time ran out. */
static bool wait_until(bool (*done)(void *argument), void *argument,
		       long timeout)
{
	DEFINE_WAIT(wait);
	bool finished;

	for (;;) {
		prepare_to_wait(&waiters, &wait, TASK_KILLABLE | TASK_FREEZABLE);
		finished = done(argument) || fatal_signal_pending(current);
		if (finished || timeout <= 0)
			break;
		timeout = schedule_timeout(timeout);
	}
	finish_wait(&waiters, &wait);
	return finished;
}

static bool has_tables(void *argument)
{
	struct sfu_space *space = argument;
	bool done = !atomic_read(&space->text_checks);
	const struct sfu_map *map;
	u32 i;

	if (sfu_wait_is_suspended())
		return true;
	rcu_read_lock();
	map = rcu_dereference(space->map);
	for (i = 0; done && map && i < map->count; i++)
		done = !map->mappings[i].file ||
		       !READ_ONCE(map->mappings[i].file->loading);
	rcu_read_unlock();
	return done;
}

void sfu_wait_for_tables(struct sfu_space *space, unsigned long timeout)
{
	unsigned long start = jiffies;
	long left;

	if (has_tables(space) || !may_wait())
		return;
	if (time_after(start, READ_ONCE(space->waited_at) + BUDGET_RENEWAL))
		atomic_long_set(&space->waited, 0);
	left = msecs_to_jiffies(READ_ONCE(sfu_params.map_wait_ms)) -
	       atomic_long_read(&space->waited);
	if (left <= 0)
		return;

	sfu_count(waits);
	WRITE_ONCE(space->waited_at, start);
	if (!wait_until(has_tables, space, min_t(u64, left, timeout)) &&
	    left <= timeout)
		timed_out();
	atomic_long_add(jiffies - start, &space->waited);
}

static bool has_scanned(void *unused)
{
	return !sfu_demand_is_changing() && sfu_track_is_settled();
}

static bool has_loaded(void *last_id)
{
	return sfu_wait_is_suspended() || sfu_loads_done_up_to(*(u64 *)last_id);
}

void sfu_wait_for_start(unsigned long deadline)
{
	u64 last_id;

	if (!may_wait() || time_after_eq(jiffies, deadline) ||
	    !wait_until(has_scanned, NULL, deadline - jiffies))
		return;
	last_id = sfu_loads_last_id();
	if (!wait_until(has_loaded, &last_id, deadline - jiffies))
		timed_out();
}

static bool is_in_sync(void)
{
	return sfu_daemon_is_attached() && has_scanned(NULL) &&
	       !sfu_loads_count();
}

int sfu_wait_for_sync(unsigned int timeout_ms)
{
	long left = msecs_to_jiffies(timeout_ms);

	left = wait_event_interruptible_timeout(waiters, is_in_sync(), left);
	if (left)
		return left < 0 ? -EINTR : 0;
	return sfu_daemon_is_attached() ? -ETIMEDOUT : -ENOTCONN;
}
