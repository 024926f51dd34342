// SPDX-License-Identifier: GPL-2.0-only
#include <linux/uaccess.h>

#include "budget.h"
#include "file.h"
#include "jit.h"
#include "load.h"
#include "space.h"
#include "stats.h"

DEFINE_PER_CPU(struct sfu_stats, sfu_stats);

struct listing {
	struct sfu_counter __user *to;
	u32 room, count;
	bool faulted;
};

static void list(struct listing *listing, const char *prefix, const char *name,
		 u64 value)
{
	struct sfu_counter counter = { .value = value };

	snprintf(counter.name, sizeof(counter.name), "%s%s", prefix, name);
	if (listing->count < listing->room &&
	    copy_to_user(listing->to + listing->count, &counter,
			 sizeof(counter)))
		listing->faulted = true;
	listing->count++;
}

static void sum(struct sfu_stats *total)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		const u64 *values = (u64 *)per_cpu_ptr(&sfu_stats, cpu);

		for (i = 0; i < sizeof(*total) / sizeof(u64); i++)
			((u64 *)total)[i] += READ_ONCE(values[i]);
	}
}

#define LIST_COUNTER(name) list(&listing, "", #name, total.name);

int sfu_stats_copy(struct sfu_counter __user *to, u32 room)
{
	struct listing listing = { .to = to, .room = room };
	struct sfu_stats total = {};
	u64 walks = 0;
	int end;

	sum(&total);
	for (end = 0; end < SFU_NR_ENDS; end++)
		walks += total.ends[end];
	list(&listing, "", "walks", walks);
	for (end = 0; end < SFU_NR_ENDS; end++)
		list(&listing, "end_", sfu_end_name(end), total.ends[end]);
	SFU_COUNTERS(LIST_COUNTER)
	list(&listing, "", "processes", sfu_spaces_count());
	list(&listing, "", "jit_processes", sfu_jit_count());
	list(&listing, "", "files", sfu_files_count());
	list(&listing, "", "tables_pending", sfu_loads_count());
	list(&listing, "", "tables_resident", sfu_budget_tables());
	list(&listing, "", "table_bytes", sfu_budget_used());
	list(&listing, "", "table_budget_bytes", sfu_budget_total());
	return listing.faulted ? -EFAULT : listing.count;
}
