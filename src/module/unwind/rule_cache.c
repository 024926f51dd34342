// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpu.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "unwind/rule_cache.h"

#define COST_KEY_RANGE 300

DEFINE_PER_CPU_ALIGNED(struct sfu_cpu_rule_cache, sfu_cpu_rule_cache);

static bool wanted; /* this and the caches change under the CPU hotplug lock */
static siphash_key_t secret; /* so that nobody can make two layouts collide */

/*
 * Returns 0 if the list of ranges does not decide the rules. That is so with anonymous
 * code, and where one layer hides a part of another.
 */
static u64 shared_key(struct sfu_code_map *map)
{
	const struct sfu_code_range *range;
	const struct sfu_code_map *layer;
	struct sfu_code_range hidden;
	u64 hash = 0;
	u32 i, number;

	for (layer = map; layer; layer = layer->below) {
		for (i = 0; i < layer->count; i++) {
			range = &layer->ranges[i];
			if (!range->binary ||
			    sfu_code_map_first(layer->below, range->start,
					       range->end, &hidden))
				return 0;
			number = sfu_code_range_number(layer, range);
			WRITE_ONCE(map->rule_key.starts[number], range->start);
			hash = siphash_4u64(hash + number,
					    range->binary->serial,
					    range->start - range->bias,
					    range->end - range->start, &secret);
		}
	}
	return SFU_RULE_KEY_SHARED | hash % SFU_RULE_KEY_SHARED;
}

/*
 * A walk does this, so that a process that is never sampled does not pay for it. Walks
 * that race to do so store the same.
 */
u32 sfu_rule_key_make(struct sfu_code_map *map)
{
	bool is_small = map->total < SFU_RULE_RANGES;
	u64 shared = is_small ? shared_key(map) : 0;

	/* Whoever sees the value must also see the starts. */
	smp_store_release(&map->rule_key.value, shared ?: map->serial);
	return is_small ? map->total * COST_KEY_RANGE : 0;
}

void sfu_rule_cache_add_cpu(unsigned int cpu)
{
	struct sfu_cpu_rule_cache *cache = per_cpu_ptr(&sfu_cpu_rule_cache, cpu);
	struct sfu_rule_cache *rules;

	if (!wanted || cache->rules)
		return;
	rules = kvzalloc_node(sizeof(*rules), GFP_KERNEL | __GFP_NOWARN,
			      cpu_to_node(cpu));
	if (!rules)
		sfu_count(allocations_failed);
	smp_store_release(&cache->rules, rules); /* after the zeroes */
}

int sfu_rule_caches_allocate(void)
{
	int cpu;

	get_random_bytes(&secret, sizeof(secret));
	cpus_read_lock();
	wanted = true;
	for_each_online_cpu(cpu)
		sfu_rule_cache_add_cpu(cpu);
	cpus_read_unlock();
	return 0;
}

void sfu_rule_caches_free(void)
{
	int cpu;

	cpus_read_lock();
	wanted = false;
	for_each_possible_cpu(cpu) {
		kvfree(per_cpu(sfu_cpu_rule_cache, cpu).rules);
		per_cpu(sfu_cpu_rule_cache, cpu).rules = NULL;
	}
	cpus_read_unlock();
}
