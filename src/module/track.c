// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/irq_work.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat/hook.h"
#include "errand.h"
#include "load.h"
#include "memo.h"
#include "text.h"
#include "track.h"
#include "wait.h"

/* A process that keeps its mmap lock longer holds up nobody who waits. */
#define PATIENCE (HZ / 4)

static LLIST_HEAD(listed); /* each holds its space and, by mmgrab(), its mm */
static atomic_t nr_listed;
static unsigned long retry_delay; /* written by the worker alone */
static bool hooked, sweeping, saw_stranger;

static void attend_listed(struct work_struct *work);
static DECLARE_DELAYED_WORK(attend_work, attend_listed);

static void start_worker(struct irq_work *work)
{
	mod_delayed_work(sfu_workqueue, &attend_work, 0);
}

static DEFINE_IRQ_WORK(attend_irq_work, start_worker);

void sfu_track_attend(struct sfu_space *space)
{
	if (test_bit(SFU_SPACE_LISTED, &space->flags) ||
	    test_and_set_bit(SFU_SPACE_LISTED, &space->flags) ||
	    !refcount_inc_not_zero(&space->users))
		return;
	mmgrab(space->mm);
	atomic_inc(&nr_listed);
	llist_add(&space->listing, &listed);
	irq_work_queue(&attend_irq_work);
}

/* Never waits for the mmap lock, whose holder may be stuck on a file. */
static bool try_lock_vmas(struct sfu_space *space)
{
	if (!mmap_read_trylock(space->mm))
		return false;
	if (!test_bit(SFU_SPACE_FORKED, &space->flags))
		return true;
	if (sfu_mm_is_copied(space->mm)) {
		clear_bit(SFU_SPACE_FORKED, &space->flags);
		return true;
	}
	mmap_read_unlock(space->mm);
	return false;
}

static bool attend(struct sfu_space *space)
{
	struct mm_struct *mm = space->mm;
	bool done;

	if (!READ_ONCE(hooked) || !mmget_not_zero(mm))
		return true;
	done = try_lock_vmas(space);
	if (done) {
		/* What a walk asks for from here on needs another visit. */
		test_and_clear_bit(SFU_SPACE_LISTED, &space->flags);
		sfu_space_update(space, true);
		mmap_read_unlock(mm);
	}
	mmput_async(mm);
	return done;
}

static void attend_listed(struct work_struct *work)
{
	struct sfu_space *space, *next;
	bool retry = false;

	llist_for_each_entry_safe(space, next, llist_del_all(&listed), listing) {
		if (attend(space)) {
			mmdrop(space->mm);
			sfu_space_put(space);
			atomic_dec(&nr_listed);
		} else {
			llist_add(&space->listing, &listed);
			retry = true;
		}
		cond_resched();
	}
	WRITE_ONCE(retry_delay,
		   retry ? clamp(2 * retry_delay, 1ul, 1ul * HZ) : 0);
	if (retry)
		queue_delayed_work(sfu_workqueue, &attend_work, retry_delay);
	sfu_wait_wake();
}

bool sfu_track_is_settled(void)
{
	return !READ_ONCE(sweeping) &&
	       (!atomic_read(&nr_listed) || READ_ONCE(retry_delay) > PATIENCE);
}

void sfu_track_revisit_all(void)
{
	sfu_spaces_visit(sfu_track_attend);
}

void sfu_track_saw_stranger(void)
{
	if (!READ_ONCE(saw_stranger))
		WRITE_ONCE(saw_stranger, true);
}

/* Returns false if @task has no mm. */
static bool adopt(struct task_struct *task)
{
	struct sfu_space *space = NULL;
	bool has_mm;

	task_lock(task);
	has_mm = task->mm;
	if (has_mm)
		space = sfu_space_get_or_add(task->mm, GFP_NOWAIT);
	if (space && !rcu_access_pointer(space->map))
		sfu_track_attend(space);
	task_unlock(task);
	sfu_space_put(space);
	return has_mm;
}

static void sweep(void)
{
	struct task_struct *process, *thread;

	WRITE_ONCE(saw_stranger, false);
	rcu_read_lock();
	for_each_process(process) {
		if (process->flags & PF_KTHREAD)
			continue;
		/* The first thread may have exited. */
		for_each_thread(process, thread)
			if (adopt(thread))
				break;
	}
	rcu_read_unlock();
}

void sfu_track_tick(void)
{
	if (READ_ONCE(saw_stranger))
		sweep();
}

static void update_and_wait(bool revisit, unsigned long timeout)
{
	struct mm_struct *mm = current->mm;
	struct sfu_space *space = sfu_space_get_or_add(mm, GFP_KERNEL);

	if (space && !mmap_read_lock_killable(mm)) {
		sfu_space_update(space, revisit);
		mmap_read_unlock(mm);
		sfu_wait_for_tables(space, timeout);
	}
	sfu_space_put(space);
}

void sfu_track_errand(void)
{
	update_and_wait(false, MAX_SCHEDULE_TIMEOUT);
}

void sfu_track_catch_up(unsigned long deadline)
{
	update_and_wait(true, max_t(long, deadline - jiffies, 0));
}

/* JITs flip protections all the time, which must not cost an update each. */
static bool is_known(struct sfu_space *space, struct vm_area_struct *vma)
{
	const struct sfu_map *map = rcu_dereference(space->map);
	const struct sfu_mapping *known;
	struct sfu_file_key key;

	known = map && !space->nr_dirty ? sfu_map_find(map, vma->vm_start) :
					  NULL;
	if (!known || known->end < vma->vm_end ||
	    known->bias != sfu_vma_bias(vma))
		return false;
	if (!sfu_vma_has_record(vma))
		return !known->file && !sfu_text_original(vma);
	if (!known->file || !vma->vm_file)
		return false;
	sfu_file_key_of(file_inode(vma->vm_file), &key);
	return hash_hashed(&known->file->by_key) &&
	       !memcmp(&key, &known->file->key, sizeof(key)) &&
	       !READ_ONCE(known->file->loading) &&
	       (sfu_file_has_table(known->file) ||
		READ_ONCE(known->file->missing) == SFU_END_NO_TABLE);
}

/* Atomic, under the mmap write lock. @vma is NULL for code that is moving. */
static noinline void code_appeared(struct mm_struct *mm, unsigned long start,
				   unsigned long end,
				   struct vm_area_struct *vma)
{
	struct sfu_space *space;

	rcu_read_lock();
	space = sfu_space_find(mm);
	if (space ? !vma || !is_known(space, vma) : sfu_is_tracking()) {
		if (space)
			sfu_space_mark_dirty(space, start, end);
		if ((mm != current->mm || !sfu_errand_queue(SFU_ERRAND_MAP)) &&
		    space)
			sfu_track_attend(space);
	}
	rcu_read_unlock();
}

SFU_HANDLER(on_mmap)
{
	struct vm_area_struct *vma = (void *)sfu_hook_argument(fregs, 0);

	if (vma->vm_flags & VM_EXEC)
		code_appeared(vma->vm_mm, vma->vm_start, vma->vm_end, vma);
}

SFU_HANDLER(on_mremap)
{
	struct vm_area_struct **vma = (void *)sfu_hook_argument(fregs, 0);
	unsigned long start = sfu_hook_argument(fregs, 1);
	unsigned long size = sfu_hook_argument(fregs, 2);

	if ((*vma)->vm_flags & VM_EXEC)
		code_appeared((*vma)->vm_mm, start, start + size, NULL);
}

SFU_HANDLER(on_fork)
{
	struct mm_struct *child = (void *)sfu_hook_argument(fregs, 1);
	struct sfu_space *space;

	if (!sfu_is_tracking())
		return;
	rcu_read_lock();
	sfu_space_fork((void *)sfu_hook_argument(fregs, 0), child);
	space = sfu_space_find(child);
	if (space && (space->nr_dirty || !rcu_access_pointer(space->map)))
		sfu_track_attend(space);
	rcu_read_unlock();
}

SFU_HANDLER(on_exit)
{
	struct mm_struct *mm = (void *)sfu_hook_argument(fregs, 0);

	rcu_read_lock();
	if (sfu_space_find(mm))
		sfu_space_remove(mm);
	rcu_read_unlock();
}

static struct sfu_hook hooks[] = {
	{ .function = "exit_mmap", .handler = on_exit },
	{ .function = "perf_event_mmap", .handler = on_mmap },
	{ .function = "copy_vma", .handler = on_mremap },
	{ .function = "uprobe_dup_mmap", .handler = on_fork },
};

bool sfu_track_is_hooked(void)
{
	return READ_ONCE(hooked);
}

int sfu_track_hook(void)
{
	int err;

	if (hooked)
		return 0;
	err = sfu_memos_allocate();
	if (err)
		return err;
	err = sfu_hooks_enable(hooks, ARRAY_SIZE(hooks));
	if (err) {
		sfu_memos_free();
		return err;
	}
	WRITE_ONCE(hooked, true);
	return 0;
}

void sfu_track_unhook(void)
{
	if (!hooked)
		return;
	WRITE_ONCE(hooked, false);
	sfu_spaces_clear();
	sfu_hooks_disable(hooks, ARRAY_SIZE(hooks));
	/* No walk can ask for attention after this. */
	synchronize_rcu();
	irq_work_sync(&attend_irq_work);
	cancel_delayed_work_sync(&attend_work);
	attend_listed(NULL);
	sfu_memos_free();
}

void sfu_track_everyone(void)
{
	WRITE_ONCE(sweeping, true);
	sfu_spaces_start();
	sweep();
	WRITE_ONCE(sweeping, false);
}

int __init sfu_track_init(void)
{
	return sfu_hooks_prepare(hooks, ARRAY_SIZE(hooks));
}

void sfu_track_exit(void)
{
	sfu_hooks_release(hooks, ARRAY_SIZE(hooks));
}
