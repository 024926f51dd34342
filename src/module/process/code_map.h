/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A code map lists a process's executable ranges. Walks use it in place of the
 * VMAs, which an interrupt cannot safely read. It never changes once it is
 * published, apart from two notes that walks keep in it, so RCU alone protects it and
 * forks share it.
 *
 * It is a stack of layers, each a sorted array that overrides those below it. A
 * change copies only the small top layer. A layer is merged into the next when it
 * reaches an eighth of that one's size, so there are at most six.
 */
#ifndef _SFU_PROCESS_CODE_MAP_H
#define _SFU_PROCESS_CODE_MAP_H

#include <linux/refcount.h>

#include <sfu/rule_cache.h>

#include "table/binary.h"

struct sfu_range {
	unsigned long start, end;
};

/* A range without a binary has no bias, so that field says what kind it is. */
#define SFU_BIAS_ANONYMOUS 0
#define SFU_BIAS_UPROBES 1

struct sfu_code_range {
	unsigned long start, end;
	unsigned long bias; /* address minus file offset, or SFU_BIAS_* */
	struct sfu_binary *binary; /* NULL for anonymous code */
};

struct sfu_code_map {
	struct rcu_head rcu;
	refcount_t users;
	bool forked; /* two processes may each add to it */

	/* Walks read these, so they avoid the cache line that forks write. */
	struct sfu_rule_key rule_key
		____cacheline_aligned; /* its value may be 0 */
	u64 serial; /* above 0; see sfu_code_map_with() */
	struct sfu_code_map *below;
	u32 count; /* in this layer */
	u32 total; /* in all layers, with those that are overridden */
	/* See sfu_env_runtime(). */
	unsigned long runtime_at;
	unsigned int runtime_checked;
	struct sfu_code_range ranges[];
};

/* Any context. The first range of one layer that ends above @address. */
static __always_inline const struct sfu_code_range *
sfu_code_map_search(const struct sfu_code_map *layer, unsigned long address)
{
	const struct sfu_code_range *first = layer->ranges;
	size_t count = layer->count;

	while (count) {
		size_t half = count / 2;

		if (first[half].end <= address)
			first += count - half;
		count = half;
	}
	return first;
}

/* Any context. Ranges are numbered from 1, starting with the lowest layer's. */
static __always_inline u32 sfu_code_range_number(
	const struct sfu_code_map *layer, const struct sfu_code_range *range)
{
	return layer->total - layer->count + (range - layer->ranges) + 1;
}

/* Any context. Copies the range that contains @address. Returns its number, or 0. */
static __always_inline u32 sfu_code_map_find(const struct sfu_code_map *map,
					     unsigned long address,
					     struct sfu_code_range *found)
{
	struct sfu_range visible = { 0, ULONG_MAX };

	do {
		const struct sfu_code_range *range =
			sfu_code_map_search(map, address);
		bool is_past_all = range == map->ranges + map->count;

		if (likely(!is_past_all && range->start <= address)) {
			*found = *range;
			found->start = max(range->start, visible.start);
			found->end = min(range->end, visible.end);
			return sfu_code_range_number(map, range);
		}
		if (!is_past_all)
			visible.end = min(visible.end, range->start);
		if (range != map->ranges)
			visible.start = max(visible.start, range[-1].end);
	} while ((map = map->below));
	return 0;
}

/* Any context. Copies the first range, or part of one, in @start to @end. */
bool sfu_code_map_first(const struct sfu_code_map *map, unsigned long start,
			unsigned long end, struct sfu_code_range *found);

/* @range is a struct sfu_code_range, and @within points to a struct sfu_range. */
#define sfu_for_each_code_range(range, map, within) \
	for ((range).end = (within)->start;         \
	     sfu_code_map_first(map, (range).end, (within)->end, &(range));)

/*
 * Any context, under RCU. Keeps @map and its binaries beyond the read-side
 * critical section. Fails if the map has just been replaced.
 */
static inline bool sfu_code_map_hold(struct sfu_code_map *map)
{
	return refcount_inc_not_zero(&map->users);
}

/* Any context but NMI. */
void sfu_code_map_put(struct sfu_code_map *map);

/*
 * These sleep if @gfp allows it, and return NULL if there is no memory. The first
 * makes an empty map, to which up to @room ranges can be appended in order.
 */
struct sfu_code_map *sfu_code_map_create(size_t room, gfp_t gfp);
/* Takes its own reference to the binary. */
void sfu_code_map_append(struct sfu_code_map *map,
			 const struct sfu_code_range *range);
/*
 * Returns a map that is @old, which may be NULL, with @range on top. It has the
 * same serial if every rule that was cached for @old still holds.
 */
struct sfu_code_map *sfu_code_map_with(struct sfu_code_map *old,
				       const struct sfu_code_range *range,
				       gfp_t gfp);

#endif /* _SFU_PROCESS_CODE_MAP_H */
