/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A set of tasks, used in place of a flag that a module cannot add to task_struct.
 * A task adds and removes only itself. No lock; any context. If a hash bucket
 * overflows, every task that hashes to it appears to be in the set.
 */
#ifndef _SFU_PERF_TASK_SET_H
#define _SFU_PERF_TASK_SET_H

#include <linux/atomic.h>
#include <linux/hash.h>
#include <linux/sched.h>

#define SFU_TASK_SET_BITS 6
#define SFU_TASK_SET_WAYS 7

struct sfu_task_bucket {
	struct task_struct *tasks[SFU_TASK_SET_WAYS]; /* only compared */
	atomic_t nr_unlisted;
} ____cacheline_aligned;

struct sfu_task_set {
	struct sfu_task_bucket buckets[1 << SFU_TASK_SET_BITS];
};

static inline struct sfu_task_bucket *sfu_task_bucket(struct sfu_task_set *set)
{
	return &set->buckets[hash_ptr(current, SFU_TASK_SET_BITS)];
}

/* Returns what sfu_task_set_leave() needs. */
static inline int sfu_task_set_join(struct sfu_task_set *set)
{
	struct sfu_task_bucket *bucket = sfu_task_bucket(set);
	int way;

	for (way = 0; way < SFU_TASK_SET_WAYS; way++)
		if (!cmpxchg(&bucket->tasks[way], NULL, current))
			return way;
	atomic_inc(&bucket->nr_unlisted);
	return way;
}

static inline void sfu_task_set_leave(struct sfu_task_set *set, int way)
{
	struct sfu_task_bucket *bucket = sfu_task_bucket(set);

	if (way < SFU_TASK_SET_WAYS)
		WRITE_ONCE(bucket->tasks[way], NULL);
	else
		atomic_dec(&bucket->nr_unlisted);
}

static inline bool sfu_task_set_has_current(struct sfu_task_set *set)
{
	struct sfu_task_bucket *bucket = sfu_task_bucket(set);
	int way;

	for (way = 0; way < SFU_TASK_SET_WAYS; way++)
		if (READ_ONCE(bucket->tasks[way]) == current)
			return true;
	return atomic_read(&bucket->nr_unlisted);
}

#endif /* _SFU_PERF_TASK_SET_H */
