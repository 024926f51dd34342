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
