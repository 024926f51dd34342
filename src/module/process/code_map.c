// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "process/code_map.h"

#define TOP_LAYER_SIZE 12
#define LAYER_RATIO 8
/* Each CPU takes this many serials at a time, so that they share no counter. */
#define SERIALS_PER_BATCH 1024

static atomic64_t last_serial ____cacheline_aligned;
static DEFINE_PER_CPU(u64, last_serial_here);

static u64 new_serial(void)
{
	u64 *last = get_cpu_ptr(&last_serial_here), serial;

	if (!(*last % SERIALS_PER_BATCH))
		*last = atomic64_fetch_add(SERIALS_PER_BATCH, &last_serial);
	serial = ++*last;
	put_cpu_ptr(&last_serial_here);
	return serial;
}

bool sfu_code_map_first(const struct sfu_code_map *map, unsigned long start,
			unsigned long end, struct sfu_code_range *found)
{
	bool any = false;

	/* A lower layer counts only before what has been found above it. */
	for (; map && start < end; map = map->below) {
		const struct sfu_code_range *range =
			sfu_code_map_search(map, start);

		if (range == map->ranges + map->count || range->start >= end)
			continue;
		*found = *range;
		found->start = max(range->start, start);
		found->end = min(range->end, end);
		end = found->start;
		any = true;
	}
	return any;
}

static void free_layer(struct rcu_head *rcu)
{
	struct sfu_code_map *map = container_of(rcu, struct sfu_code_map, rcu);
	u32 i;

	for (i = 0; i < map->count; i++)
		sfu_binary_put(map->ranges[i].binary);
	kvfree(map);
}

void sfu_code_map_put(struct sfu_code_map *map)
{
	while (map && refcount_dec_and_test(&map->users)) {
		struct sfu_code_map *below = map->below;

		call_rcu(&map->rcu, free_layer);
		map = below;
	}
}

static struct sfu_code_map *create_layer(size_t room,
					 struct sfu_code_map *below, gfp_t gfp)
{
	struct sfu_code_map *map = NULL;
	size_t size = struct_size(map, ranges, room);

	/* A large map must not bring the OOM killer down on its process. */
	gfp |= __GFP_ACCOUNT | __GFP_NOWARN;
	if (size <= PAGE_SIZE)
		map = kmalloc(size, gfp);
	else if (gfpflags_allow_blocking(gfp))
		map = kvmalloc(size, gfp | __GFP_RETRY_MAYFAIL);
	if (!map) {
		if (gfpflags_allow_blocking(gfp))
			sfu_count(allocations_failed);
		return NULL;
	}
	refcount_set(&map->users, 1);
	map->forked = false;
	map->rule_key.value = 0;
	map->rule_key.starts[0] = 0;
	map->below = below;
	map->count = 0;
	map->runtime_at = 0;
	map->runtime_checked = 0;
	map->total = below ? below->total : 0;
	if (below)
		refcount_inc(&below->users);
	return map;
}

struct sfu_code_map *sfu_code_map_create(size_t room, gfp_t gfp)
{
	struct sfu_code_map *map = create_layer(room, NULL, gfp);

	if (map)
		map->serial = new_serial();
	return map;
}

static void append(struct sfu_code_map *map, const struct sfu_code_range *range,
		   unsigned long start, unsigned long end)
{
	struct sfu_code_range *next = map->ranges + map->count;

	if (map->count && next[-1].end == start &&
	    next[-1].binary == range->binary && next[-1].bias == range->bias) {
		next[-1].end = end;
		return;
	}
	*next = (struct sfu_code_range){ start, end, range->bias,
					 range->binary };
	if (range->binary)
		sfu_binary_hold(range->binary);
	map->count++;
	map->total++;
}

void sfu_code_map_append(struct sfu_code_map *map,
			 const struct sfu_code_range *range)
{
	append(map, range, range->start, range->end);
}

/* Appends what @lower has between @start and @end. Returns where to go on. */
static const struct sfu_code_range *
append_gap(struct sfu_code_map *map, const struct sfu_code_map *lower,
	   const struct sfu_code_range *range, unsigned long start,
	   unsigned long end)
{
	const struct sfu_code_range *past = lower->ranges + lower->count;

	for (; range < past && range->start < end && start < end; range++) {
		if (range->end > start)
			append(map, range, max(range->start, start),
			       min(range->end, end));
		if (range->end > end)
			break;
	}
	return range;
}

/* Returns a layer to replace @lower, with the @count ranges at @upper on top. */
static struct sfu_code_map *merge(const struct sfu_code_range *upper, u32 count,
				  const struct sfu_code_map *lower, gfp_t gfp)
{
	/* Each upper range can split a lower one in two. */
	struct sfu_code_map *map =
		create_layer(lower->count + 2 * count, lower->below, gfp);
	const struct sfu_code_range *range = lower->ranges;
	unsigned long done = 0;

	if (!map)
		return NULL;
	for (; count--; upper++) {
		range = append_gap(map, lower, range, done, upper->start);
		sfu_code_map_append(map, upper);
		done = upper->end;
	}
	append_gap(map, lower, range, done, ULONG_MAX);
	return map;
}

static bool should_merge_down(const struct sfu_code_map *map)
{
	return map->below && map->count > TOP_LAYER_SIZE &&
	       map->count * LAYER_RATIO >= map->below->count;
}

struct sfu_code_map *sfu_code_map_with(struct sfu_code_map *old,
				       const struct sfu_code_range *range,
				       gfp_t gfp)
{
	struct sfu_code_map *map, *upper;
	struct sfu_code_range replaced;

	if (old && old->count <= TOP_LAYER_SIZE) {
		map = merge(range, 1, old, gfp);
	} else {
		map = create_layer(1, old, gfp);
		if (map)
			sfu_code_map_append(map, range);
	}
	while (map && should_merge_down(map)) {
		upper = map;
		map = merge(upper->ranges, upper->count, upper->below, gfp);
		sfu_code_map_put(upper);
	}
	if (!map)
		return NULL;
	/* A JIT adds code all the time, which brings no runtime with it. */
	if (old && !range->binary) {
		/* Pairs with sfu_env_runtime(). */
		map->runtime_checked = smp_load_acquire(&old->runtime_checked);
		map->runtime_at = READ_ONCE(old->runtime_at);
	}
	if (old && !READ_ONCE(old->forked) &&
	    !sfu_code_map_first(old, range->start, range->end, &replaced))
		map->serial = old->serial;
	else
		map->serial = new_serial();
	/* This spares walks a call of sfu_rule_key_make() for each change by a JIT. */
	if (!range->binary)
		map->rule_key.value = map->serial;
	return map;
}
