/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module's state for one address space that a profiler watches. It is in the
 * hash table only while the mm has users, so whoever finds it there under its
 * bucket's lock may use the mm. With SFU_PROCESS_FORKED set, check
 * sfu_mm_is_copied() before reading VMAs.
 *
 * munmap() is not hooked. A stale range in the code map matters only once new
 * code appears in it, and a hook deals with that before the code can run.
 */
#ifndef _SFU_PROCESS_PROCESS_H
#define _SFU_PROCESS_PROCESS_H

#include <linux/hash.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/rculist.h>
#include <linux/workqueue.h>

#include "base/rcu.h"
#include "process/code_map.h"

#define SFU_PROCESS_HASH_BITS 13
#define SFU_MAX_DIRTY 4

enum sfu_process_flag {
	SFU_PROCESS_RESCAN_QUEUED,
	SFU_PROCESS_FULL_RESCAN, /* code ran outside the map: read every VMA */
	SFU_PROCESS_URGENT, /* the queued rescan is to hurry all of its fetches */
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
	struct sfu_name_set
		__rcu *names; /* but this is changed under @lock alone */
	unsigned int nr_dirty;
	struct sfu_range dirty[SFU_MAX_DIRTY];
	u64 account; /* of the task that last mapped code */
	unsigned long exec_sp; /* of the program before, if an exec is under way */

	/* Serialises updates of the map. This group is guarded like the map. */
	struct mutex lock ____cacheline_aligned;
	u32 scanned_count; /* the map's size after the last full rescan */
	unsigned long scanned_at; /* jiffies */
	unsigned long too_big_at; /* jiffies when the map hit its limit, or 0 */
	struct sfu_range text_range; /* spans the text copies being compared */
	unsigned int text_changes; /* raised when new code appears in that range */
	struct sfu_range awaited; /* spans new code whose tables may be pending */

	/* For rescan.c. */
	struct llist_node rescan_node;
	struct delayed_work rescan_work;
	unsigned long rescan_delay; /* jiffies */

	atomic_t text_checks; /* text copies being compared */
	struct wait_queue_head texts_checked;
	atomic64_t waited_ns; /* for tables, in all */
	unsigned long waited_at, watched_at, opened_at; /* jiffies */
	unsigned long flags;
	refcount_t users;
	struct rcu_head rcu;
};

extern struct hlist_head sfu_processes[1 << SFU_PROCESS_HASH_BITS];
extern bool sfu_tracking;

/* Any context. Does every watched process get a struct sfu_process? */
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
	if (likely(!current->in_execve))
		return false;
	return process ? user_stack_pointer(regs) == process->exec_sp :
			 user_stack_pointer(regs) != current->mm->start_stack;
}

/* Any context. */
unsigned int sfu_processes_count(void);

/* Task context, atomic. */
struct sfu_process *sfu_process_get(struct mm_struct *mm);
void sfu_process_put(struct sfu_process *process);
void sfu_process_remove(struct mm_struct *mm);
/* Under the parent's mmap write lock. Returns the child, which is not held. */
struct sfu_process *sfu_process_fork(struct mm_struct *parent,
				     struct mm_struct *child);

/*
 * These sleep if @gfp allows it. The first adds a process only while tracking is
 * on, and needs @task to keep its mm meanwhile. The second adds the current
 * process for good, and needs the mm hooks to be on.
 */
struct sfu_process *sfu_process_get_or_add(struct task_struct *task, gfp_t gfp);
int sfu_process_add_self(void);

/* These may sleep. @visit runs under a raw spinlock; if it fails, the process goes. */
void sfu_processes_visit(bool (*visit)(struct sfu_process *process, void *data),
			 void *data);
void sfu_processes_init(void);
void sfu_processes_start(void);
/* Removes all processes but SFU_PROCESS_SELF ones. */
void sfu_processes_stop(void);
void sfu_processes_clear(void);

#endif /* _SFU_PROCESS_PROCESS_H */
