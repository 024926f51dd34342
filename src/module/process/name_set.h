/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A name set remembers which of a process's functions have been named, and queues
 * each new name for sframed. Walks change it without a lock. Its size is fixed,
 * and it outlives its process until sframed has taken the last name.
 */
#ifndef _SFU_PROCESS_NAME_SET_H
#define _SFU_PROCESS_NAME_SET_H

#include <linux/llist.h>
#include <linux/refcount.h>

#include <sfu/names.h>
#include <uapi/sframe_unwind.h>

#define SFU_NAME_QUEUE_LENGTH 128
#define SFU_NAME_PROBES 32
#define SFU_THREAD_HINTS 256

struct sfu_name_set {
	struct sfu_named_runtime runtime;
	u64 serial;
	unsigned int reader; /* the sfu_names_reader for which it is valid */
	bool refused; /* by that reader */
	u32 mask;
	u32 *tags; /* the upper half of each known hash, at its lower half */
	atomic_long_t
		*claimed; /* a bit for each piece of code that has been named */
	u64 thread_hints[SFU_THREAD_HINTS];

	atomic_t nr_names;
	u32 head, tail; /* walks add at the head */
	u32 pid, owner;
	int is_pending;
	bool is_started; /* the reader has had a name */
	struct llist_node pending;
	refcount_t users;
	struct rcu_head rcu;
	bool is_ready[SFU_NAME_QUEUE_LENGTH];
	struct sfu_name queue[SFU_NAME_QUEUE_LENGTH];
};

static __always_inline u32 sfu_name_tag(u64 hash)
{
	return upper_32_bits(hash) | 1;
}

/* Any context. Where @hash is or belongs; if there is no room, the last place tried. */
static __always_inline u32 *sfu_name_set_place(const struct sfu_name_set *set,
					       u64 hash, u32 *found)
{
	u32 *const first = set->tags + (hash & set->mask), *place = first;

	while (unlikely((*found = READ_ONCE(*place)) != sfu_name_tag(hash)) &&
	       *found && place != first + SFU_NAME_PROBES)
		place++;
	return place;
}

static __always_inline bool sfu_name_set_has(const struct sfu_name_set *set,
					     u64 hash)
{
	u32 found;

	sfu_name_set_place(set, hash, &found);
	return found == sfu_name_tag(hash);
}

/* Any context, in a walk of the current task. */
enum sfu_name_result sfu_name_set_add(struct sfu_name_set *set,
				      struct sfu_env *env, u64 hash,
				      const struct sfu_name_source *source);

/* May sleep. Charges the active memory cgroup. Returns NULL if it fails. */
struct sfu_name_set *sfu_name_set_create(const struct sfu_named_runtime *runtime,
					 unsigned int reader);
/* Any context but NMI. */
void sfu_name_set_put(struct sfu_name_set *set);

/*
 * These may sleep, and are called one at a time. The first returns a set that may
 * have names queued, and holds it. It fails if a signal comes first, or without
 * @waits if there is none. The second returns the number of names.
 */
struct sfu_name_set *sfu_name_set_next(bool waits);
int sfu_name_set_take(struct sfu_name_set *set, struct sfu_name __user *to,
		      u32 room);

#endif /* _SFU_PROCESS_NAME_SET_H */
