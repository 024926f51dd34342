// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpu.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "unwind/rule_cache.h"

DEFINE_PER_CPU_ALIGNED(struct sfu_cpu_rule_cache, sfu_cpu_rule_cache);

static bool wanted; /* this and the caches change under the CPU hotplug lock */

void sfu_rule_cache_add_cpu(unsigned int cpu)
{
	struct sfu_cpu_rule_cache *cache = per_cpu_ptr(&sfu_cpu_rule_cache, cpu);
	struct sfu_cached_rule *entries;

	if (!wanted || cache->entries)
		return;
	entries = kvzalloc_node(SFU_NR_CACHED_RULES * sizeof(*entries),
				GFP_KERNEL | __GFP_NOWARN, cpu_to_node(cpu));
	if (!entries)
		sfu_count(allocations_failed);
	smp_store_release(&cache->entries, entries); /* after the zeroes */
}

int sfu_rule_caches_allocate(void)
{
	int cpu;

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
		kvfree(per_cpu(sfu_cpu_rule_cache, cpu).entries);
		per_cpu(sfu_cpu_rule_cache, cpu).entries = NULL;
	}
	cpus_read_unlock();
}
