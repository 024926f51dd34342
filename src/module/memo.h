/* SPDX-License-Identifier: GPL-2.0-only */
/* Each CPU's memos, which are there for as long as there can be spaces. */
#ifndef _SFU_MODULE_MEMO_H
#define _SFU_MODULE_MEMO_H

#include <linux/percpu.h>

#include <sfu/rule_cache.h>

#include "map.h"

struct sfu_cpu_memos {
	struct sfu_cached_rule *slots;
	u64 first_key; /* a map's key is this plus its serial */
	unsigned long generation; /* that first_key is for */
	bool in_use;
};

DECLARE_PER_CPU_ALIGNED(struct sfu_cpu_memos, sfu_cpu_memos);
extern atomic_long_t sfu_memo_generation;

/*
 * Any context, with preemption off. Returns NULL to a walk that has interrupted
 * or preempted another. The holder may move to any CPU before it gives them back.
 */
static __always_inline struct sfu_cpu_memos *sfu_memos_take(void)
{
	struct sfu_cpu_memos *memos = this_cpu_ptr(&sfu_cpu_memos);
	unsigned long generation;

	/* Pairs with sfu_memos_give_back(). */
	if (unlikely(smp_load_acquire(&memos->in_use)))
		return NULL;
	WRITE_ONCE(memos->in_use, true);
	barrier();
	generation = atomic_long_read_acquire(&sfu_memo_generation);
	if (unlikely(memos->generation != generation)) {
		memos->generation = generation;
		memos->first_key += sfu_map_last_serial();
	}
	return memos;
}

static __always_inline void sfu_memos_give_back(struct sfu_cpu_memos *memos)
{
	/* After the walk's last use of the slots. */
	smp_store_release(&memos->in_use, false);
}

/* Any context. Walks that start after this look every step up again. */
static inline void sfu_memos_forget(void)
{
	atomic_long_inc_return_release(&sfu_memo_generation);
}

/* These may sleep. No walk may have a map meanwhile. */
int sfu_memos_allocate(void);
void sfu_memos_free(void);

#endif /* _SFU_MODULE_MEMO_H */
