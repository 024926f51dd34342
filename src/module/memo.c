// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "memo.h"

DEFINE_PER_CPU_ALIGNED(struct sfu_cpu_memos, sfu_cpu_memos);
atomic_long_t sfu_memo_generation __read_mostly;

int sfu_memos_allocate(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct sfu_cpu_memos *memos = per_cpu_ptr(&sfu_cpu_memos, cpu);

		memos->slots = kvzalloc_node(SFU_NR_CACHED_RULES *
						     sizeof(*memos->slots),
					     GFP_KERNEL | __GFP_NOWARN,
					     cpu_to_node(cpu));
		if (!memos->slots) {
			sfu_memos_free();
			return -ENOMEM;
		}
	}
	return 0;
}

void sfu_memos_free(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		kvfree(per_cpu(sfu_cpu_memos, cpu).slots);
		per_cpu(sfu_cpu_memos, cpu).slots = NULL;
	}
}
