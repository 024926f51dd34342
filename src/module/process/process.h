/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module's state for one address space. It is in the hash table only while
 * the mm has users, so whoever finds it there under processes_lock may use the
 * mm. With SFU_PROCESS_FORKED set, check sfu_mm_is_copied() before reading VMAs.
 *
 * munmap() is not hooked. A stale range in the code map matters only once new
 * code appears in it, and a hook marks it dirty before that code can run.
 */
#ifndef _SFU_PROCESS_PROCESS_H
#define _SFU_PROCESS_PROCESS_H

#include <linux/hash.h>
#include <linux/llist.h>
#include <linux/rculist.h>

#include "base/rcu.h"
#include "process/code_map.h"

#define SFU_PROCESS_HASH_BITS 13
#define SFU_MAX_DIRTY 4

enum sfu_process_flag {
	SFU_PROCESS_RESCAN_QUEUED, /* on the rescan worker's list */
	SFU_PROCESS_FULL_RESCAN, /* code ran outside the map: read every VMA */
	SFU_PROCESS_SELF, /* calls sfu_backtrace(), so it is always tracked */
	SFU_PROCESS_FORKED, /* by a fork that may be unfinished, or have failed */
};

struct sfu_process {
	struct hlist_node by_mm;
	struct mm_struct *mm;

	/*
	 * Changed under the mmap write lock, or under the read lock and @lock.
	 * Walks read them with neither. A dirty range has new code that the map
	 * does not show yet. Without a map, every address is dirty.
	 */
	struct sfu_code_map __rcu *map;
	unsigned int nr_dirty;
	struct sfu_range dirty[SFU_MAX_DIRTY];

	/* Serialises updates of the map, and guards the fields in this group. */
	struct mutex lock ____cacheline_aligned;
	u32 scanned_count; /* the map's size after the last full rescan */
	unsigned long scanned_at; /* jiffies */
	unsigned long too_big_at; /* jiffies when the map hit its limit, or 0 */
	struct sfu_rcu_throttle throttle;
	struct sfu_range text_range; /* spans the text copies being compared */
	unsigned int text_changes; /* raised when new code appears in that range */

	unsigned long flags;
	struct llist_node rescan_node;
	atomic_t text_checks; /* text copies being compared */
	atomic_long_t waited; /* jiffies of map_wait_ms that are used up */
	unsigned long waited_at;
	refcount_t users;
	struct rcu_head rcu;
};

extern struct hlist_head sfu_processes[1 << SFU_PROCESS_HASH_BITS];
extern bool sfu_tracking;

/* Any context. Does every process get a struct sfu_process? */
static inline bool sfu_is_tracking(void)
{
	return READ_ONCE(sfu_tracking);
}

/* Any context, under RCU. */
static __always_inline struct sfu_process *sfu_process_find(struct mm_struct *mm)
{
	struct sfu_process *process;

	hlist_for_each_entry_rcu(
		process, &sfu_processes[hash_ptr(mm, SFU_PROCESS_HASH_BITS)],
		by_mm, rcu_read_lock_any_held())
		if (likely(process->mm == mm))
			return process;
	return NULL;
}

/*
 * Any context. Is the current task in exec, with the new program's memory but
 * still the old one's registers? @process is its own, or NULL.
 */
static __always_inline bool
sfu_regs_predate_exec(const struct sfu_process *process, struct pt_regs *regs)
{
	return !process && current->in_execve &&
	       user_stack_pointer(regs) != current->mm->start_stack;
}

/* Any context. */
unsigned int sfu_processes_count(void);

/* Any context but NMI. */
struct sfu_process *sfu_process_get(struct mm_struct *mm);
void sfu_process_put(struct sfu_process *process);
void sfu_process_remove(struct mm_struct *mm);
/* @visit is called under a raw spinlock. */
void sfu_processes_visit(void (*visit)(struct sfu_process *process));

/*
 * Sleeps if @gfp allows it. The caller holds a user of @mm. Adds a process only
 * while tracking is on.
 */
struct sfu_process *sfu_process_get_or_add(struct mm_struct *mm, gfp_t gfp);
/* May sleep. Adds the current process for good. The mm hooks must be on. */
int sfu_process_add_self(void);

/* Atomic, under the mmap write lock; for a fork, the parent's. */
void sfu_process_mark_dirty(struct sfu_process *process, unsigned long start,
			    unsigned long end);
void sfu_process_fork(struct mm_struct *parent, struct mm_struct *child);

/* These may sleep. Stopping removes all processes but SFU_PROCESS_SELF ones. */
void sfu_processes_start(void);
void sfu_processes_stop(void);
void sfu_processes_clear(void);

#endif /* _SFU_PROCESS_PROCESS_H */
