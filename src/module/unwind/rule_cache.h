/* SPDX-License-Identifier: GPL-2.0-only */
/* Each CPU's rule cache; see <sfu/rule_cache.h>. */
#ifndef _SFU_UNWIND_RULE_CACHE_H
#define _SFU_UNWIND_RULE_CACHE_H

#include <linux/percpu.h>

#include <sfu/rule_cache.h>

#include "process/code_map.h"
#include "table/resident.h"

struct sfu_cpu_rule_cache {
	struct sfu_rule_cache *rules; /* may be NULL */
	unsigned long epoch; /* the sfu_table_epoch that they are for */
	bool in_use;
};

DECLARE_PER_CPU_ALIGNED(struct sfu_cpu_rule_cache, sfu_cpu_rule_cache);

/*
 * Any context, with preemption off. Returns NULL to a walk that has interrupted
 * or preempted another. The caller may migrate before it puts the cache back.
 */
static __always_inline struct sfu_cpu_rule_cache *sfu_rule_cache_get(s32 *budget)
{
	struct sfu_cpu_rule_cache *cache = this_cpu_ptr(&sfu_cpu_rule_cache);
	unsigned long epoch;

	/* Pairs with sfu_rule_cache_put(). */
	if (unlikely(smp_load_acquire(&cache->in_use) ||
		     !READ_ONCE(cache->rules)))
		return NULL;
	WRITE_ONCE(cache->in_use, true);
	barrier();
	epoch = atomic_long_read_acquire(&sfu_table_epoch);
	if (unlikely(cache->epoch != epoch)) {
		cache->epoch = epoch;
		sfu_rule_cache_clear(cache->rules);
		*budget -= SFU_COST_CLEARING;
	}
	return cache;
}

static __always_inline void sfu_rule_cache_put(struct sfu_cpu_rule_cache *cache)
{
	/* Release, so that the walk's last use of the entries comes first. */
	smp_store_release(&cache->in_use, false);
}

/* Any context, under RCU. Sets map->rule_key, and returns the cost of that. */
u32 sfu_rule_key_make(struct sfu_code_map *map);

/*
 * These may sleep. Only a tracked process uses a cache, so there must be none. A
 * CPU for whose cache there is no memory does without, so allocating returns 0.
 */
int sfu_rule_caches_allocate(void);
void sfu_rule_caches_free(void);
/* May sleep, in a CPU hotplug callback. */
void sfu_rule_cache_add_cpu(unsigned int cpu);

#endif /* _SFU_UNWIND_RULE_CACHE_H */
