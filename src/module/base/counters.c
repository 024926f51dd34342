// SPDX-License-Identifier: GPL-2.0-only
#include "base/counters.h"

DEFINE_PER_CPU(struct sfu_counters, sfu_counters);

void sfu_counters_sum(struct sfu_counters *total)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		const u64 *values = (u64 *)per_cpu_ptr(&sfu_counters, cpu);

		for (i = 0; i < sizeof(*total) / sizeof(u64); i++)
			((u64 *)total)[i] += READ_ONCE(values[i]);
	}
}
