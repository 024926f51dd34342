// SPDX-License-Identifier: GPL-2.0-only
#include <linux/freezer.h>
#include <linux/sched/prio.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/progress.h"
#include "process/table_wait.h"
#include "table/daemon.h"

/* A process that has not waited for this long gets all of map_wait_ms again. */
#define RENEWAL_PERIOD (60 * HZ)

/* The wait is in task_work, which also runs in exec, at exit and for freezing. */
bool sfu_task_may_wait(void)
{
	return !current->in_execve && !(current->flags & PF_EXITING) &&
	       !freezing(current) && current->normal_prio >= MAX_RT_PRIO &&
	       !is_global_init(current) && !sfu_daemon_is_current();
}

void sfu_table_wait_timed_out(void)
{
	sfu_count(waits_timed_out);
	sfu_daemon_mark_overdue();
}

static bool nothing_to_wait_for(void *argument)
{
	struct sfu_process *process = argument;
	bool done = !atomic_read(&process->text_checks);
	const struct sfu_code_map *map;
	u32 i;

	if (sfu_daemon_is_overdue())
		return true;
	rcu_read_lock();
	map = rcu_dereference(process->map);
	for (i = 0; done && map && i < map->count; i++)
		done = !map->ranges[i].binary ||
		       !sfu_binary_is_fetching(map->ranges[i].binary);
	rcu_read_unlock();
	return done;
}

void sfu_wait_for_tables(struct sfu_process *process, unsigned long timeout)
{
	unsigned long start = jiffies;
	long left;

	if (nothing_to_wait_for(process) || !sfu_task_may_wait())
		return;
	if (time_after(start, READ_ONCE(process->waited_at) + RENEWAL_PERIOD))
		atomic_long_set(&process->waited, 0);
	left = msecs_to_jiffies(READ_ONCE(sfu_params.map_wait_ms)) -
	       atomic_long_read(&process->waited);
	if (left <= 0)
		return;

	sfu_count(waits);
	WRITE_ONCE(process->waited_at, start);
	if (!sfu_progress_wait(nothing_to_wait_for, process,
			       min_t(u64, left, timeout)) &&
	    left <= timeout)
		sfu_table_wait_timed_out();
	atomic_long_add(jiffies - start, &process->waited);
}
