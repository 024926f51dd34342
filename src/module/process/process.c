// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "process/name_set.h"
#include "process/process.h"

#define NR_LOCKS 128
#define BUCKETS_PER_LOCK (ARRAY_SIZE(sfu_processes) / NR_LOCKS)

struct hlist_head sfu_processes[1 << SFU_PROCESS_HASH_BITS];
bool sfu_tracking __read_mostly;

/* Each guards changes to a run of buckets, and counts the processes in them. */
static struct stripe {
	raw_spinlock_t lock;
	unsigned int count;
} ____cacheline_aligned stripes[NR_LOCKS];

static struct stripe *stripe_of(struct mm_struct *mm)
{
	return &stripes[hash_ptr(mm, SFU_PROCESS_HASH_BITS) / BUCKETS_PER_LOCK];
}

unsigned int sfu_processes_count(void)
{
	unsigned int i, count = 0;

	for (i = 0; i < NR_LOCKS; i++)
		count += READ_ONCE(stripes[i].count);
	return count;
}

static struct sfu_process *allocate_process(struct task_struct *task,
					    struct mm_struct *mm, gfp_t gfp)
{
	struct sfu_process *process =
		kzalloc(sizeof(*process),
			gfp | __GFP_NOWARN |
				(task == current ? __GFP_ACCOUNT : 0));

	if (!process) {
		sfu_count(allocations_failed);
		return NULL;
	}
	process->mm = mm;
	process->account = sfu_account_of(task);
	process->scanned_at = jiffies;
	process->watched_at = jiffies;
	if (task == current && task->in_execve)
		process->exec_sp = user_stack_pointer(task_pt_regs(task));
	mutex_init(&process->lock);
	init_waitqueue_head(&process->texts_checked);
	refcount_set(&process->users, 1);
	return process;
}

static void free_process(struct rcu_head *rcu)
{
	struct sfu_process *process = container_of(rcu, struct sfu_process, rcu);

	sfu_code_map_put(rcu_dereference_protected(process->map, true));
	sfu_name_set_put(rcu_dereference_protected(process->names, true));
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

/* Takes over @fresh, and holds whichever process its mm then has. */
static struct sfu_process *add_process(struct sfu_process *fresh, bool self)
{
	struct mm_struct *mm = fresh->mm;
	struct stripe *stripe = stripe_of(mm);
	struct sfu_process *process;

	raw_spin_lock(&stripe->lock);
	process = sfu_process_find(mm);
	if (!process && (sfu_is_tracking() || self)) {
		swap(process, fresh);
		hlist_add_head_rcu(
			&process->by_mm,
			&sfu_processes[hash_ptr(mm, SFU_PROCESS_HASH_BITS)]);
		WRITE_ONCE(stripe->count, stripe->count + 1);
	}
	if (process)
		refcount_inc(&process->users);
	if (process && self)
		set_bit(SFU_PROCESS_SELF, &process->flags);
	raw_spin_unlock(&stripe->lock);
	sfu_process_put(fresh);
	return process;
}

static void unlink_process(struct stripe *stripe, struct sfu_process *process)
{
	lockdep_assert_held(&stripe->lock);
	hlist_del_rcu(&process->by_mm);
	WRITE_ONCE(stripe->count, stripe->count - 1);
	sfu_process_put(process);
}

struct sfu_process *sfu_process_get_or_add(struct task_struct *task, gfp_t gfp)
{
	struct sfu_process *process = sfu_process_get(task->mm);

	if (process || !sfu_is_tracking())
		return process;
	process = allocate_process(task, task->mm, gfp);
	return process ? add_process(process, false) : NULL;
}

int sfu_process_add_self(void)
{
	struct sfu_process *process =
		allocate_process(current, current->mm, GFP_KERNEL);

	if (!process)
		return -ENOMEM;
	sfu_process_put(add_process(process, true));
	return 0;
}

void sfu_process_remove(struct mm_struct *mm)
{
	struct stripe *stripe = stripe_of(mm);
	struct sfu_process *process;

	raw_spin_lock(&stripe->lock);
	process = sfu_process_find(mm);
	if (process)
		unlink_process(stripe, process);
	raw_spin_unlock(&stripe->lock);
}

/* Fork holds the parent's mmap write lock, so none of this can change. */
static void inherit(struct sfu_process *child, const struct sfu_process *parent)
{
	struct sfu_code_map *map = rcu_dereference_protected(parent->map, true);

	if (map) {
		refcount_inc(&map->users);
		WRITE_ONCE(map->forked, true);
	}
	RCU_INIT_POINTER(child->map, map);
	child->scanned_count = parent->scanned_count;
	child->nr_dirty = parent->nr_dirty;
	memcpy(child->dirty, parent->dirty, sizeof(child->dirty));
}

struct sfu_process *sfu_process_fork(struct mm_struct *parent_mm,
				     struct mm_struct *child_mm)
{
	struct sfu_process *parent = sfu_process_find(parent_mm);
	struct sfu_process *child =
		allocate_process(current, child_mm, GFP_ATOMIC);

	if (!child)
		return NULL;
	__set_bit(SFU_PROCESS_FORKED, &child->flags);
	if (parent)
		inherit(child, parent);
	child = add_process(child, false);
	sfu_process_put(child);
	return child;
}

void sfu_processes_visit(bool (*visit)(struct sfu_process *process, void *data),
			 void *data)
{
	struct hlist_head *bucket = sfu_processes;
	struct sfu_process *process;
	struct hlist_node *next;
	struct stripe *stripe;
	int i;

	for (stripe = stripes; stripe < stripes + NR_LOCKS; stripe++) {
		raw_spin_lock(&stripe->lock);
		for (i = 0; i < BUCKETS_PER_LOCK; i++, bucket++)
			hlist_for_each_entry_safe(process, next, bucket, by_mm)
				if (!visit(process, data))
					unlink_process(stripe, process);
		raw_spin_unlock(&stripe->lock);
		cond_resched();
	}
}

void __init sfu_processes_init(void)
{
	int i;

	for (i = 0; i < NR_LOCKS; i++)
		raw_spin_lock_init(&stripes[i].lock);
}

void sfu_processes_start(void)
{
	WRITE_ONCE(sfu_tracking, true);
}

static bool is_self(struct sfu_process *process, void *unused)
{
	return test_bit(SFU_PROCESS_SELF, &process->flags);
}

/* Whoever takes a stripe's lock after the visit sees that tracking is off. */
void sfu_processes_stop(void)
{
	WRITE_ONCE(sfu_tracking, false);
	sfu_processes_visit(is_self, NULL);
}

static bool keep_none(struct sfu_process *process, void *unused)
{
	return false;
}

void sfu_processes_clear(void)
{
	sfu_processes_visit(keep_none, NULL);
}
