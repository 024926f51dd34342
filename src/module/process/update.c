// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/sort.h>

#include "base/quota.h"
#include "process/text_copy.h"
#include "process/update.h"
#include "table/fetch.h"

/* How long to leave alone a process that has too many mappings. */
#define TOO_BIG_PAUSE (10 * HZ)

static const struct sfu_range all_addresses = { 0, ULONG_MAX };

static int compare_ranges(const void *a, const void *b)
{
	const struct sfu_range *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static int merge_ranges(struct sfu_range *ranges, int count)
{
	int i, last = 0;

	sort(ranges, count, sizeof(*ranges), compare_ranges, NULL);
	for (i = 1; i < count; i++) {
		if (ranges[i].start > ranges[last].end)
			ranges[++last] = ranges[i];
		else
			ranges[last].end = max(ranges[last].end, ranges[i].end);
	}
	return count ? last + 1 : 0;
}

static struct sfu_code_map *locked_map(struct sfu_process *process)
{
	return rcu_dereference_protected(process->map,
					 lockdep_is_held(&process->lock));
}

static void publish_map(struct sfu_process *process, struct sfu_code_map *map)
{
	struct sfu_code_map *old = locked_map(process);

	rcu_assign_pointer(process->map, map);
	sfu_code_map_put(old);
	sfu_rcu_throttle(&process->throttle,
			 struct_size(map, ranges, map->count));
}

/*
 * A binary holds no struct file, so the fetch borrows the one in the VMA.
 * Returns false if that file is no longer the version that the binary stands for.
 */
static bool fetch_table(struct sfu_process *process,
			const struct sfu_code_range *range)
{
	struct vm_area_struct *vma = vma_lookup(process->mm, range->start);
	struct sfu_binary_key key = {};

	if (vma && !sfu_vma_has_binary(vma))
		vma = sfu_text_copy_source(vma);
	if (!vma)
		return true;
	if (vma->vm_file)
		sfu_binary_key_of(file_inode(vma->vm_file), &key);
	if (memcmp(&key, &range->binary->key, sizeof(key)))
		return false;
	sfu_fetch_start(range->binary, vma->vm_file);
	return true;
}

static void add_text_copy(struct sfu_process *process,
			  const struct sfu_code_range *range)
{
	struct sfu_code_map *map;

	mmap_assert_locked(process->mm);
	mutex_lock(&process->lock);
	map = sfu_code_map_with(locked_map(process), range);
	if (!IS_ERR(map)) {
		publish_map(process, map);
		WRITE_ONCE(range->binary->wanted, true);
		if (sfu_fetch_is_needed(range->binary, SFU_NO_USER))
			fetch_table(process, range);
	}
	mutex_unlock(&process->lock);
}

/* Returns false if a file in @within has changed since the map was made. */
static bool fetch_tables(struct sfu_process *process,
			 const struct sfu_range *within, bool is_new)
{
	const struct sfu_code_map *map = locked_map(process);
	const struct sfu_code_range *range =
		sfu_code_map_search(map, within->start);
	bool unchanged = true;

	for (; range < map->ranges + map->count && range->start < within->end;
	     range++) {
		struct sfu_binary *binary = range->binary;

		if (!binary) {
			if (is_new)
				sfu_text_copy_check(process, range,
						    add_text_copy);
			continue;
		}
		if (is_new && !sfu_binary_has_table(binary))
			WRITE_ONCE(binary->wanted, true);
		if (sfu_fetch_is_needed(binary, SFU_NO_USER))
			unchanged &= fetch_table(process, range);
	}
	return unchanged;
}

/* Reads the VMAs in the dirty ranges, or with @full all of them. */
static void rescan(struct sfu_process *process, bool full)
{
	struct sfu_range ranges[SFU_MAX_DIRTY] = { all_addresses };
	struct sfu_code_map *map = locked_map(process);
	int i, count = 1;

	if (process->too_big_at &&
	    time_before(jiffies, process->too_big_at + TOO_BIG_PAUSE))
		return;
	/* Only a full rescan removes unmapped code, which would pile up in a JIT. */
	full |= !map || process->too_big_at ||
		map->count > 2 * process->scanned_count + 64;
	if (!full) {
		memcpy(ranges, process->dirty, sizeof(ranges));
		count = merge_ranges(ranges, process->nr_dirty);
		if (!count)
			return;
	}
	map = sfu_code_map_rescan(full ? NULL : map, process->mm, ranges, count);
	process->too_big_at = map == ERR_PTR(-E2BIG) ? jiffies | 1 : 0;
	if (IS_ERR(map))
		return;
	if (full) {
		process->scanned_count = map->count;
		WRITE_ONCE(process->scanned_at, jiffies);
	}
	publish_map(process, map);
	/* A walk that sees nothing dirty must see the new map. */
	smp_store_release(&process->nr_dirty, 0);
	for (i = 0; i < count; i++)
		fetch_tables(process, &ranges[i], true);
}

void sfu_process_update(struct sfu_process *process, bool all_tables)
{
	mmap_assert_locked(process->mm);
	mutex_lock(&process->lock);
	rescan(process,
	       test_and_clear_bit(SFU_PROCESS_FULL_RESCAN, &process->flags));
	if (all_tables && locked_map(process) &&
	    !fetch_tables(process, &all_addresses, false))
		rescan(process, true);
	mutex_unlock(&process->lock);
}
