// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "base/counters.h"
#include "base/workqueue.h"
#include "process/process.h"

/* The fork hook cannot allocate, so it takes a structure from a reserve. */
#define RESERVE_SIZE 64

struct hlist_head sfu_processes[1 << SFU_PROCESS_HASH_BITS];
bool sfu_tracking __read_mostly;

/* Guards changes to the two variables above, and the three below. */
static DEFINE_RAW_SPINLOCK(processes_lock);
static unsigned int nr_processes, nr_reserved;
static struct sfu_process *reserve[RESERVE_SIZE];

unsigned int sfu_processes_count(void)
{
	return READ_ONCE(nr_processes);
}

static struct sfu_process *allocate_process(gfp_t gfp)
{
	struct sfu_process *process =
		kzalloc(sizeof(*process), gfp | __GFP_NOWARN);

	if (!process) {
		sfu_count(allocations_failed);
		return NULL;
	}
	mutex_init(&process->lock);
	refcount_set(&process->users, 1);
	return process;
}

static void free_process(struct rcu_head *rcu)
{
	struct sfu_process *process = container_of(rcu, struct sfu_process, rcu);

	sfu_code_map_put(rcu_dereference_protected(process->map, true));
	kfree(process);
}

struct sfu_process *sfu_process_get(struct mm_struct *mm)
{
	struct sfu_process *process;

	rcu_read_lock();
	process = sfu_process_find(mm);
	if (process && !refcount_inc_not_zero(&process->users))
		process = NULL;
	rcu_read_unlock();
	return process;
}

void sfu_process_put(struct sfu_process *process)
{
	if (process && refcount_dec_and_test(&process->users))
		call_rcu(&process->rcu, free_process);
}

static void insert(struct sfu_process *process, struct mm_struct *mm)
{
	lockdep_assert_held(&processes_lock);
	process->mm = mm;
	process->scanned_at = jiffies;
	hlist_add_head_rcu(&process->by_mm,
			   &sfu_processes[hash_ptr(mm, SFU_PROCESS_HASH_BITS)]);
	WRITE_ONCE(nr_processes, nr_processes + 1);
}

static void unlink_process(struct sfu_process *process)
{
	lockdep_assert_held(&processes_lock);
	hlist_del_rcu(&process->by_mm);
	WRITE_ONCE(nr_processes, nr_processes - 1);
	sfu_process_put(process);
}

static struct sfu_process *add_process(struct mm_struct *mm, gfp_t gfp,
				       bool self)
{
	struct sfu_process *process, *fresh = allocate_process(gfp);
	unsigned long flags;

	raw_spin_lock_irqsave(&processes_lock, flags);
	process = sfu_process_find(mm);
	if (!process && fresh && (sfu_tracking || self)) {
		insert(fresh, mm);
		swap(process, fresh);
	}
	if (process)
		refcount_inc(&process->users);
	if (process && self)
		set_bit(SFU_PROCESS_SELF, &process->flags);
	raw_spin_unlock_irqrestore(&processes_lock, flags);
	kfree(fresh);
	return process;
}

struct sfu_process *sfu_process_get_or_add(struct mm_struct *mm, gfp_t gfp)
{
	struct sfu_process *process = sfu_process_get(mm);

	return process || !sfu_is_tracking() ? process :
					       add_process(mm, gfp, false);
}

int sfu_process_add_self(void)
{
	struct sfu_process *process = add_process(current->mm, GFP_KERNEL, true);
	int err = process ? 0 : -ENOMEM;

	sfu_process_put(process);
	return err;
}

void sfu_process_remove(struct mm_struct *mm)
{
	struct sfu_process *process;
	unsigned long flags;

	raw_spin_lock_irqsave(&processes_lock, flags);
	process = sfu_process_find(mm);
	if (process)
		unlink_process(process);
	raw_spin_unlock_irqrestore(&processes_lock, flags);
}

void sfu_processes_visit(void (*visit)(struct sfu_process *process))
{
	struct hlist_node *next;
	struct sfu_process *process;
	unsigned long flags;
	int i;

	for (i = 0; i < ARRAY_SIZE(sfu_processes); i++) {
		if (hlist_empty(&sfu_processes[i]))
			continue;
		raw_spin_lock_irqsave(&processes_lock, flags);
		hlist_for_each_entry_safe(process, next, &sfu_processes[i],
					  by_mm)
			visit(process);
		raw_spin_unlock_irqrestore(&processes_lock, flags);
	}
}

void sfu_process_mark_dirty(struct sfu_process *process, unsigned long start,
			    unsigned long end)
{
	unsigned int count = process->nr_dirty;
	struct sfu_range *range =
		&process->dirty[min(count, SFU_MAX_DIRTY - 1u)];

	if (start < process->text_range.end && end > process->text_range.start)
		WRITE_ONCE(process->text_changes, process->text_changes + 1);
	if (count == SFU_MAX_DIRTY) {
		start = min(start, range->start);
		end = max(end, range->end);
	}
	WRITE_ONCE(range->start, start);
	WRITE_ONCE(range->end, end);
	/* Pairs with the acquire in sfu_env_open(). */
	smp_store_release(&process->nr_dirty, range - process->dirty + 1);
}

static void refill_reserve(struct work_struct *work)
{
	struct sfu_process *process = NULL;

	while (!process && READ_ONCE(nr_reserved) < RESERVE_SIZE &&
	       (process = allocate_process(GFP_KERNEL))) {
		raw_spin_lock_irq(&processes_lock);
		if (sfu_tracking && nr_reserved < RESERVE_SIZE) {
			reserve[nr_reserved++] = process;
			process = NULL;
		}
		raw_spin_unlock_irq(&processes_lock);
	}
	kfree(process);
}

static DECLARE_WORK(refill_work, refill_reserve);

/* Fork holds the parent's mmap write lock, so none of this can change. */
static void inherit(struct sfu_process *child, const struct sfu_process *parent)
{
	struct sfu_code_map *map = rcu_dereference_protected(parent->map, true);

	if (map)
		refcount_inc(&map->users);
	RCU_INIT_POINTER(child->map, map);
	child->scanned_count = parent->scanned_count;
	child->nr_dirty = parent->nr_dirty;
	memcpy(child->dirty, parent->dirty, sizeof(child->dirty));
}

void sfu_process_fork(struct mm_struct *parent_mm, struct mm_struct *child_mm)
{
	struct sfu_process *parent, *child = NULL;
	unsigned long flags;
	bool refill;

	raw_spin_lock_irqsave(&processes_lock, flags);
	parent = sfu_process_find(parent_mm);
	if (sfu_tracking && nr_reserved) {
		child = reserve[--nr_reserved];
		__set_bit(SFU_PROCESS_FORKED, &child->flags);
		if (parent)
			inherit(child, parent);
		insert(child, child_mm);
	}
	refill = sfu_tracking && nr_reserved < RESERVE_SIZE / 2;
	raw_spin_unlock_irqrestore(&processes_lock, flags);
	if (refill)
		queue_work(sfu_workqueue, &refill_work);
}

static void set_tracking(bool tracking)
{
	raw_spin_lock_irq(&processes_lock);
	WRITE_ONCE(sfu_tracking, tracking);
	raw_spin_unlock_irq(&processes_lock);
}

void sfu_processes_start(void)
{
	set_tracking(true);
	refill_reserve(NULL);
}

static void unlink_unless_self(struct sfu_process *process)
{
	if (!test_bit(SFU_PROCESS_SELF, &process->flags))
		unlink_process(process);
}

void sfu_processes_stop(void)
{
	set_tracking(false);
	sfu_processes_visit(unlink_unless_self);
	cancel_work_sync(&refill_work);
	/* Nobody else touches the reserve while we are not tracking. */
	while (nr_reserved)
		kfree(reserve[--nr_reserved]);
}

void sfu_processes_clear(void)
{
	sfu_processes_visit(unlink_process);
}
