// SPDX-License-Identifier: GPL-2.0-only
#include <linux/irq_work.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "base/progress.h"
#include "base/quota.h"
#include "base/workqueue.h"
#include "compat/compat.h"
#include "process/rescan.h"
#include "process/table_wait.h"
#include "process/update.h"
#include "table/daemon.h"
#include "table/fetch.h"

/* Nobody waits for the rescan of a process that keeps its mmap lock this long. */
#define MAX_LOCK_WAIT (HZ / 4)

static LLIST_HEAD(queue); /* holds each process, and its mm by mmgrab() */
static atomic_t nr_queued;
static unsigned long retry_delay; /* jiffies; written by the worker alone */
static bool worker_enabled, adding_all, saw_untracked;

static void rescan_queued(struct work_struct *work);
static DECLARE_DELAYED_WORK(rescan_work, rescan_queued);

static void start_worker(struct irq_work *work)
{
	mod_delayed_work(sfu_workqueue, &rescan_work, 0);
}

/* An NMI cannot queue work directly. */
static DEFINE_IRQ_WORK(rescan_irq_work, start_worker);

void sfu_rescan_queue(struct sfu_process *process)
{
	if (test_bit(SFU_PROCESS_RESCAN_QUEUED, &process->flags) ||
	    test_and_set_bit(SFU_PROCESS_RESCAN_QUEUED, &process->flags) ||
	    !refcount_inc_not_zero(&process->users))
		return;
	mmgrab(process->mm);
	atomic_inc(&nr_queued);
	llist_add(&process->rescan_node, &queue);
	irq_work_queue(&rescan_irq_work);
}

void sfu_rescan_queue_all(void)
{
	sfu_processes_visit(sfu_rescan_queue);
}

bool sfu_rescan_request_table(struct sfu_process *process,
			      struct sfu_binary *binary)
{
	if (!process) {
		if (!READ_ONCE(saw_untracked))
			WRITE_ONCE(saw_untracked, true);
		return true;
	}
	if (binary && !sfu_binary_is_fetching(binary)) {
		if (!READ_ONCE(binary->wanted))
			WRITE_ONCE(binary->wanted, true);
		if (!sfu_fetch_is_needed(binary, sfu_current_user()))
			return false;
	}
	if (!binary || !sfu_binary_is_fetching(binary))
		sfu_rescan_queue(process);
	return !binary || !sfu_daemon_is_overdue();
}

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

/* Returns false if it must be tried again later. */
static bool try_rescan(struct sfu_process *process)
{
	struct mm_struct *mm = process->mm;
	bool done;

	if (!READ_ONCE(worker_enabled) || !mmget_not_zero(mm))
		return true;
	done = try_lock_vmas(process);
	if (done) {
		/* First, so that a request during the update queues another. */
		test_and_clear_bit(SFU_PROCESS_RESCAN_QUEUED, &process->flags);
		sfu_process_update(process, true);
		mmap_read_unlock(mm);
	}
	mmput_async(mm);
	return done;
}

static void rescan_queued(struct work_struct *work)
{
	struct sfu_process *process, *next;
	bool retry = false;

	llist_for_each_entry_safe(process, next, llist_del_all(&queue),
				  rescan_node) {
		if (try_rescan(process)) {
			mmdrop(process->mm);
			sfu_process_put(process);
			atomic_dec(&nr_queued);
		} else {
			llist_add(&process->rescan_node, &queue);
			retry = true;
		}
		cond_resched();
	}
	WRITE_ONCE(retry_delay,
		   retry ? clamp(2 * retry_delay, 1ul, 1ul * HZ) : 0);
	if (retry)
		queue_delayed_work(sfu_workqueue, &rescan_work, retry_delay);
	sfu_progress_wake();
}

bool sfu_rescan_is_idle(void)
{
	return !READ_ONCE(adding_all) &&
	       (!atomic_read(&nr_queued) ||
		READ_ONCE(retry_delay) > MAX_LOCK_WAIT);
}

void sfu_rescan_enable(bool enabled)
{
	WRITE_ONCE(worker_enabled, enabled);
}

void sfu_rescan_drain(void)
{
	/* After this, no walk still has a process that it could queue. */
	synchronize_rcu();
	irq_work_sync(&rescan_irq_work);
	cancel_delayed_work_sync(&rescan_work);
	rescan_queued(NULL);
}

/* Returns false if @task has no mm. */
static bool add_process_of(struct task_struct *task)
{
	struct sfu_process *process = NULL;
	bool has_mm;

	task_lock(task);
	has_mm = task->mm;
	if (has_mm)
		process = sfu_process_get_or_add(task->mm, GFP_NOWAIT);
	if (process && !rcu_access_pointer(process->map))
		sfu_rescan_queue(process);
	task_unlock(task);
	sfu_process_put(process);
	return has_mm;
}

static void add_all_processes(void)
{
	struct task_struct *leader, *thread;

	WRITE_ONCE(saw_untracked, false);
	rcu_read_lock();
	for_each_process(leader) {
		if (leader->flags & PF_KTHREAD)
			continue;
		/* The leader may have exited while other threads run on. */
		for_each_thread(leader, thread)
			if (add_process_of(thread))
				break;
	}
	rcu_read_unlock();
}

void sfu_rescan_track_all(void)
{
	WRITE_ONCE(adding_all, true);
	sfu_processes_start();
	add_all_processes();
	WRITE_ONCE(adding_all, false);
}

void sfu_rescan_track_missed(void)
{
	if (READ_ONCE(saw_untracked))
		add_all_processes();
}

static void update_and_wait(bool all_tables, unsigned long timeout)
{
	struct mm_struct *mm = current->mm;
	struct sfu_process *process = sfu_process_get_or_add(mm, GFP_KERNEL);

	if (process && !mmap_read_lock_killable(mm)) {
		sfu_process_update(process, all_tables);
		mmap_read_unlock(mm);
		sfu_wait_for_tables(process, timeout);
	}
	sfu_process_put(process);
}

void sfu_rescan_current(void)
{
	update_and_wait(false, MAX_SCHEDULE_TIMEOUT);
}

void sfu_rescan_current_until(unsigned long deadline)
{
	update_and_wait(true, max_t(long, deadline - jiffies, 0));
}
