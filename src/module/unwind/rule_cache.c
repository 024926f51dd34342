// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "unwind/rule_cache.h"

DEFINE_PER_CPU_ALIGNED(struct sfu_cpu_rule_cache, sfu_cpu_rule_cache);

int sfu_rule_caches_allocate(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct sfu_cpu_rule_cache *cache =
			per_cpu_ptr(&sfu_cpu_rule_cache, cpu);

		cache->entries = kvzalloc_node(SFU_NR_CACHED_RULES *
						       sizeof(*cache->entries),
					       GFP_KERNEL | __GFP_NOWARN,
					       cpu_to_node(cpu));
		if (!cache->entries) {
			sfu_rule_caches_free();
			return -ENOMEM;
		}
	}
	return 0;
}

void sfu_rule_caches_free(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		kvfree(per_cpu(sfu_cpu_rule_cache, cpu).entries);
		per_cpu(sfu_cpu_rule_cache, cpu).entries = NULL;
	}
}
