/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A space is what we know of one mm. It is in the hash table only while the mm
 * has users, so whoever finds it there under the table's lock may use the mm,
 * though not the VMAs of an SFU_SPACE_FORKED one without sfu_mm_is_copied().
 *
 * Unmapping is not watched: a stale range matters only once new code appears in
 * it, and then a hook marks it dirty before that code can run.
 */
#ifndef _SFU_SPACE_H
#define _SFU_SPACE_H

#include <linux/llist.h>
#include <linux/rculist.h>

#include "map.h"

#define SFU_SPACE_HASH_BITS 13
#define SFU_MAX_DIRTY 4

enum sfu_space_flag {
	SFU_SPACE_LISTED, /* waiting for the tracker's attention */
	SFU_SPACE_RESCAN, /* code ran outside the map */
	SFU_SPACE_SELF, /* unwinds itself, so it stays when tracking stops */
	SFU_SPACE_FORKED, /* by a fork that may be unfinished, or have failed */
};

struct sfu_space {
	struct hlist_node by_mm;
	struct mm_struct *mm;

	/*
	 * Changed under the mmap write lock, or under the read lock and @lock.
	 * Walks read them with neither. No map means that all is dirty.
	 */
	struct sfu_map __rcu *map;
	unsigned int nr_dirty;
	struct sfu_range dirty[SFU_MAX_DIRTY];

	struct mutex lock ____cacheline_aligned;
	u32 scanned_count; /* the map's size after the last whole scan */
	unsigned long scanned_at; /* jiffies */
	unsigned long too_big_at; /* jiffies, or 0 */
	struct sfu_pace pace;
	struct sfu_range text_range; /* around the text checks under way */
	unsigned int text_changes; /* counts new code in that range */

	unsigned long flags;
	struct llist_node listing;
	atomic_t text_checks; /* under way */
	atomic_long_t waited; /* jiffies, of the process's budget */
	unsigned long waited_at;
	refcount_t users;
	struct rcu_head rcu;
};

extern struct hlist_head sfu_spaces[1 << SFU_SPACE_HASH_BITS];
extern bool sfu_tracking;

static inline bool sfu_is_tracking(void)
{
	return READ_ONCE(sfu_tracking);
}

/* Any context, under RCU. */
static __always_inline struct sfu_space *sfu_space_find(struct mm_struct *mm)
{
	struct sfu_space *space;

	hlist_for_each_entry_rcu(space,
				 &sfu_spaces[hash_ptr(mm, SFU_SPACE_HASH_BITS)],
				 by_mm, rcu_read_lock_any_held())
		if (likely(space->mm == mm))
			return space;
	return NULL;
}

unsigned int sfu_spaces_count(void);

/* Any context but NMI. */
struct sfu_space *sfu_space_get(struct mm_struct *mm);
void sfu_space_put(struct sfu_space *space);
void sfu_space_remove(struct mm_struct *mm);
/* @visit is called under a raw spinlock. */
void sfu_spaces_visit(void (*visit)(struct sfu_space *space));

/* The caller holds a user of @mm. Returns NULL unless we are tracking. */
struct sfu_space *sfu_space_get_or_add(struct mm_struct *mm, gfp_t gfp);
/* May sleep. Gives this process a space, tracking or not. The hooks must be on. */
int sfu_space_add_self(void);

/* Atomic, under the mmap write lock; for a fork, the parent's. */
void sfu_space_mark_dirty(struct sfu_space *space, unsigned long start,
			  unsigned long end);
void sfu_space_fork(struct mm_struct *parent, struct mm_struct *child);

/* These may sleep. The first two need the mmap read lock. */
void sfu_space_update(struct sfu_space *space, bool revisit);
void sfu_space_add(struct sfu_space *space, const struct sfu_mapping *mapping);
void sfu_spaces_start(void);
/* Keeps the spaces of processes that unwind themselves. */
void sfu_spaces_stop(void);
void sfu_spaces_clear(void);

#endif /* _SFU_SPACE_H */
