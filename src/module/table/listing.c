// SPDX-License-Identifier: GPL-2.0-only
#include <linux/string.h>

#include "table/fetch.h"
#include "table/listing.h"

static u64 count_cuts(const struct sfu_binary *binary)
{
	unsigned long __percpu *many_cuts = READ_ONCE(binary->many_cuts);
	u64 cuts = atomic_long_read(&binary->cuts);
	int cpu;

	if (many_cuts)
		for_each_possible_cpu(cpu)
			cuts += READ_ONCE(*per_cpu_ptr(many_cuts, cpu));
	return cuts;
}

static void describe_binary(struct sfu_binary *binary,
			    struct sfu_file_info *info)
{
	const struct sfu_table *table =
		rcu_dereference_protected(binary->table,
					  lockdep_is_held(&sfu_binaries_lock));

	*info = (struct sfu_file_info){
		.cursor = binary->serial,
		.source = binary->source,
		.inode = binary->shown_inode,
		.cut_stacks = count_cuts(binary),
		.owner = sfu_account_user(binary->account),
	};
	if (table) {
		info->state = SFU_STATE_RESIDENT;
		info->table_bytes = table->bytes;
		info->rows = table->nr_rows;
		info->code_bytes = table->code_bytes;
		info->covered_bytes = table->covered;
	} else if (sfu_state_is_evicted(binary->state)) {
		info->state = SFU_STATE_EVICTED;
	} else if (sfu_fetch_end_reason(binary) == SFU_END_PENDING) {
		info->state = SFU_STATE_PENDING;
	}
	strscpy(info->name, binary->name ?: "", sizeof(info->name));
	strscpy(info->reason, binary->reason, sizeof(info->reason));
}

int sfu_list_next_binary(struct sfu_file_info *info)
{
	struct sfu_binary *binary;

	spin_lock(&sfu_binaries_lock);
	binary = sfu_binary_after(info->cursor);
	if (binary)
		describe_binary(binary, info);
	spin_unlock(&sfu_binaries_lock);
	return binary ? 0 : -ENOENT;
}
