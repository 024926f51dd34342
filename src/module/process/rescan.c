// SPDX-License-Identifier: GPL-2.0-only
#include <linux/irq_work.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "base/progress.h"
#include "compat/compat.h"
#include "process/names.h"
#include "process/rescan.h"
#include "process/table_wait.h"
#include "process/update.h"
#include "process/watch.h"
#include "table/daemon.h"
#include "table/fetch.h"

#define NR_WORKERS 4
/* Nobody waits for the rescan of a process that keeps its mmap lock this long. */
#define MAX_DELAY (HZ / 4ul)

static struct workqueue_struct *workqueue __ro_after_init;
static LLIST_HEAD(queue); /* holds each process, and its mm by mmgrab() */
static atomic_t nr_queued, nr_awaited;
static bool enabled, needs_sweep;

/* Never waits for the mmap lock, whose holder may be stuck on a file. */
static bool try_lock_vmas(struct sfu_process *process)
{
	if (!mmap_read_trylock(process->mm))
		return false;
	if (!test_bit(SFU_PROCESS_FORKED, &process->flags))
		return true;
	if (sfu_mm_is_copied(process->mm)) {
		clear_bit(SFU_PROCESS_FORKED, &process->flags);
		return true;
	}
	mmap_read_unlock(process->mm);
	return false;
}

static void update_for(struct sfu_process *process)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(process->mm);
	struct mem_cgroup *ours = set_active_memcg(memcg);
	bool urgent;

	/* First, so that a request during the update queues another. */
	process->rescan_delay = 0;
	test_and_clear_bit(SFU_PROCESS_RESCAN_QUEUED, &process->flags);
	urgent = test_bit(SFU_PROCESS_URGENT, &process->flags);
	sfu_process_update(process, NULL, SFU_FETCH_ALL);
	if (urgent) {
		sfu_process_hurry(process, &sfu_all_addresses);
		clear_bit(SFU_PROCESS_URGENT, &process->flags);
	}
	sfu_names_update(process);
	set_active_memcg(ours);
	mem_cgroup_put(memcg);
}

/* Returns false if it must be tried again later. */
static bool try_rescan(struct sfu_process *process)
{
	struct mm_struct *mm = process->mm;
	bool done;

	if (!sfu_rescan_is_enabled() || !mmget_not_zero(mm)) {
		clear_bit(SFU_PROCESS_URGENT, &process->flags);
		return true;
	}
	done = try_lock_vmas(process);
	if (done) {
		update_for(process);
		mmap_read_unlock(mm);
	}
	mmput_async(mm);
	return done;
}

static void rescan_in_worker(struct work_struct *work)
{
	struct sfu_process *process =
		container_of(work, struct sfu_process, rescan_work.work);
	unsigned long delay = process->rescan_delay;
	bool was_awaited = delay < MAX_DELAY;

	if (try_rescan(process)) {
		mmdrop(process->mm);
		sfu_process_put(process);
		atomic_dec(&nr_queued);
		delay = MAX_DELAY;
	} else {
		delay = clamp(2 * delay, 1ul, MAX_DELAY);
		if (delay == MAX_DELAY)
			clear_bit(SFU_PROCESS_URGENT, &process->flags);
		process->rescan_delay = delay;
		queue_delayed_work(workqueue, &process->rescan_work, delay);
	}
	if (was_awaited && delay == MAX_DELAY)
		atomic_dec(&nr_awaited);
	sfu_progress_wake();
}

static void start_workers(struct irq_work *work)
{
	struct sfu_process *process, *next;

	llist_for_each_entry_safe(process, next, llist_del_all(&queue),
				  rescan_node) {
		if (!process->rescan_work.work.func)
			INIT_DELAYED_WORK(&process->rescan_work,
					  rescan_in_worker);
		queue_delayed_work(workqueue, &process->rescan_work, 0);
	}
}

/* An NMI cannot queue work directly. */
static DEFINE_IRQ_WORK(rescan_irq_work, start_workers);

void sfu_rescan_queue(struct sfu_process *process)
{
	if (test_bit(SFU_PROCESS_RESCAN_QUEUED, &process->flags) ||
	    test_and_set_bit(SFU_PROCESS_RESCAN_QUEUED, &process->flags) ||
	    !refcount_inc_not_zero(&process->users))
		return;
	mmgrab(process->mm);
	atomic_inc(&nr_queued);
	atomic_inc(&nr_awaited);
	llist_add(&process->rescan_node, &queue);
	irq_work_queue(&rescan_irq_work);
}

static bool queue_and_keep(struct sfu_process *process, void *unused)
{
	sfu_rescan_queue(process);
	return true;
}

void sfu_rescan_queue_all(void)
{
	sfu_processes_visit(queue_and_keep, NULL);
}

bool sfu_rescan_request_table(struct sfu_process *process,
			      struct sfu_binary *binary)
{
	if (!process) {
		if (!READ_ONCE(needs_sweep))
			WRITE_ONCE(needs_sweep, true);
		/* No event explains this walk, so a profiler has been missed. */
		if (!sfu_task_is_watched(current))
			sfu_watch_widen();
		return true;
	}
	if (binary && !sfu_fetch_hurry(binary)) {
		if (!READ_ONCE(binary->wanted))
			WRITE_ONCE(binary->wanted, true);
		if (!sfu_fetch_is_needed(binary, READ_ONCE(process->account)))
			return false;
	}
	if (!binary || !sfu_binary_is_fetching(binary))
		sfu_rescan_queue(process);
	return !binary || !sfu_daemon_is_stalled();
}

bool sfu_rescan_is_idle(void)
{
	return !atomic_read(&nr_awaited);
}

bool sfu_rescan_is_enabled(void)
{
	return READ_ONCE(enabled);
}

void sfu_rescan_enable(bool enable)
{
	WRITE_ONCE(enabled, enable);
}

void sfu_rescan_drain(void)
{
	/* After this, no walk still has a process that it could queue. */
	synchronize_rcu();
	irq_work_sync(&rescan_irq_work);
	wait_event(sfu_progress, !atomic_read(&nr_queued));
}

/* A process that is running will be sampled first, unless it is the profiler. */
static void track_thread(struct task_struct *thread, bool rescan)
{
	struct sfu_process *process = NULL;

	task_lock(thread);
	if (thread->mm && !(thread->flags & PF_KTHREAD))
		process = sfu_process_get_or_add(thread, GFP_NOWAIT);
	if (process) {
		WRITE_ONCE(process->watched_at, jiffies);
		if (rescan || !rcu_access_pointer(process->map)) {
			if (task_is_running(thread) &&
			    !sfu_task_is_profiler(thread))
				set_bit(SFU_PROCESS_URGENT, &process->flags);
			sfu_rescan_queue(process);
		}
	}
	task_unlock(thread);
	sfu_process_put(process);
}

static bool is_still_watched(struct sfu_process *process, void *sweep_start)
{
	unsigned long start = *(unsigned long *)sweep_start;
	unsigned long watched_at = READ_ONCE(process->watched_at);

	if (test_bit(SFU_PROCESS_SELF, &process->flags) ||
	    time_after_eq(watched_at, start))
		return true;
	/* A child is added before the sweep can see it, so look again later. */
	if (!time_after(watched_at, start - HZ / 2))
		return false;
	WRITE_ONCE(needs_sweep, true);
	return true;
}

void sfu_rescan_track_watched(bool changed)
{
	static bool were_all_watched;
	bool all = sfu_all_are_watched();
	struct task_struct *leader, *thread;
	unsigned long start = jiffies;

	if (!xchg(&needs_sweep, false) && !changed)
		return;
	rcu_read_lock();
	for_each_process_thread(leader, thread)
		if (sfu_task_is_watched(thread))
			track_thread(thread, all && !were_all_watched);
	rcu_read_unlock();
	were_all_watched = all;
	if (!all)
		sfu_processes_visit(is_still_watched, &start);
}

static void update_and_wait(const struct sfu_range *grown,
			    enum sfu_fetch_scope scope, ktime_t deadline)
{
	struct sfu_process *process = sfu_process_get(current->mm);
	bool watched = scope == SFU_FETCH_ALL || sfu_task_is_watched(current) ||
		       (process && test_bit(SFU_PROCESS_SELF, &process->flags));

	if (!process && watched)
		process = sfu_process_get_or_add(current, GFP_KERNEL);
	if (process && !mmap_read_lock_killable(current->mm)) {
		WRITE_ONCE(process->account, sfu_account_of(current));
		sfu_process_update(process, grown,
				   watched ? scope : SFU_FETCH_NONE);
		mmap_read_unlock(current->mm);
		sfu_wait_for_tables(process, deadline);
		if (watched)
			sfu_names_update(process);
	}
	sfu_process_put(process);
}

void sfu_rescan_current(void)
{
	update_and_wait(NULL, SFU_FETCH_NEW, KTIME_MAX);
}

void sfu_rescan_current_grown(const struct sfu_range *grown)
{
	update_and_wait(grown, SFU_FETCH_NEW, KTIME_MAX);
}

void sfu_rescan_current_until(unsigned long deadline)
{
	long left = deadline - jiffies;

	update_and_wait(NULL, SFU_FETCH_ALL,
			left > 0 ? ktime_get() + jiffies_to_nsecs(left) : 0);
}

int __init sfu_rescan_init(void)
{
	workqueue =
		alloc_workqueue(KBUILD_MODNAME "_scan", WQ_UNBOUND, NR_WORKERS);
	return workqueue ? 0 : -ENOMEM;
}

void sfu_rescan_exit(void)
{
	destroy_workqueue(workqueue);
}
