// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#include "base/counters.h"
#include "base/params.h"
#include "process/names.h"
#include "process/text_copy.h"
#include "process/update.h"
#include "process/vma.h"
#include "table/fetch.h"

/* How long to leave alone a process that has too many mappings. */
#define TOO_BIG_PAUSE (10 * HZ)
#define SPARE_RANGES 64

const struct sfu_range sfu_all_addresses = { 0, ULONG_MAX };

/* The caller holds process->lock, or the mmap lock for writing. */
static struct sfu_code_map *locked_map(struct sfu_process *process)
{
	mmap_assert_locked(process->mm);
	return rcu_dereference_protected(process->map, true);
}

static bool publish_map(struct sfu_process *process, struct sfu_code_map *map)
{
	struct sfu_code_map *old = locked_map(process);

	if (!map)
		return false;
	rcu_assign_pointer(process->map, map);
	sfu_code_map_put(old);
	return true;
}

static bool add_to_map(struct sfu_process *process,
		       const struct sfu_code_range *range, gfp_t gfp)
{
	return publish_map(process,
			   sfu_code_map_with(locked_map(process), range, gfp));
}

static void widen(struct sfu_range *range, unsigned long start,
		  unsigned long end)
{
	WRITE_ONCE(range->start, range->end ? min(range->start, start) : start);
	WRITE_ONCE(range->end, max(range->end, end));
}

static void note_new_code(struct sfu_process *process, unsigned long start,
			  unsigned long end)
{
	if (start < process->text_range.end && end > process->text_range.start)
		WRITE_ONCE(process->text_changes, process->text_changes + 1);
}

void sfu_process_mark_dirty(struct sfu_process *process, unsigned long start,
			    unsigned long end)
{
	unsigned int count = process->nr_dirty;

	note_new_code(process, start, end);
	if (count == SFU_MAX_DIRTY) {
		widen(&process->dirty[count - 1], start, end);
		return;
	}
	WRITE_ONCE(process->dirty[count].start, start);
	WRITE_ONCE(process->dirty[count].end, end);
	/* Pairs with the acquire in sfu_env_open(). */
	smp_store_release(&process->nr_dirty, count + 1);
}

/* Only a full rescan removes unmapped code, or enforces the limit on mappings. */
static bool needs_full_rescan(struct sfu_process *process)
{
	const struct sfu_code_map *map = locked_map(process);

	return !map || process->too_big_at ||
	       map->total > 2 * process->mm->map_count + SPARE_RANGES ||
	       map->total > max(sfu_max_mappings(),
				process->scanned_count + SPARE_RANGES);
}

static bool is_settled(const struct sfu_binary *binary)
{
	return !sfu_binary_is_fetching(binary) &&
	       (sfu_binary_has_table(binary) ||
		sfu_fetch_end_reason(binary) == SFU_END_NO_TABLE);
}

static bool add_settled(struct sfu_process *process, struct vm_area_struct *vma,
			const struct sfu_code_range *range)
{
	struct sfu_code_range old;

	if (sfu_code_map_first(locked_map(process), range->start, range->end,
			       &old)) {
		/* A text copy takes the place of code that was there before. */
		if (!range->binary && sfu_text_copy_source(vma))
			return false;
		/* A JIT calls mprotect() on the same code all the time. */
		if (!memcmp(&old, range, sizeof(old)))
			return true;
	}
	note_new_code(process, range->start, range->end);
	return add_to_map(process, range, GFP_ATOMIC);
}

bool sfu_process_add_vma(struct sfu_process *process, struct vm_area_struct *vma)
{
	/* The first code that exec maps is all the code that there is. */
	bool is_first = !locked_map(process) && current->in_execve &&
			!process->mm->exec_vm;
	struct sfu_code_range range;
	bool added;

	if (process->nr_dirty || (!is_first && needs_full_rescan(process)))
		return false;
	if (!sfu_vma_describe(vma, &range))
		return add_settled(process, vma, &range);
	range.binary = sfu_binary_find(sfu_vma_inode(vma),
				       READ_ONCE(process->account));
	added = range.binary && is_settled(range.binary) &&
		!sfu_names_are_wanted(range.binary) &&
		add_settled(process, vma, &range);
	sfu_binary_put(range.binary);
	return added;
}

/*
 * A binary holds no struct file, so the fetch borrows the one in the VMA.
 * Returns false if that file is no longer the version that the binary stands for.
 */
static bool fetch_table(struct sfu_process *process,
			const struct sfu_code_range *range)
{
	struct vm_area_struct *vma;
	struct sfu_binary_key key;

	if (!sfu_fetch_is_needed(range->binary, READ_ONCE(process->account)))
		return true;
	vma = vma_lookup(process->mm, range->start);
	if (vma && !sfu_vma_has_binary(vma))
		vma = sfu_text_copy_source(vma);
	if (!vma)
		return true;
	sfu_binary_key_of(sfu_vma_inode(vma), &key);
	if (memcmp(&key, &range->binary->key, sizeof(key)))
		return false;
	sfu_fetch_start(range->binary, vma->vm_file,
			READ_ONCE(process->account));
	return true;
}

static void add_text_copy(struct sfu_process *process,
			  const struct sfu_code_range *range)
{
	mutex_lock(&process->lock);
	if (add_to_map(process, range, GFP_KERNEL)) {
		WRITE_ONCE(range->binary->wanted, true);
		fetch_table(process, range);
		widen(&process->awaited, range->start, range->end);
	}
	mutex_unlock(&process->lock);
}

/* Returns false if a file in @within has changed since the map was made. */
static bool fetch_tables(struct sfu_process *process,
			 const struct sfu_range *within, bool is_new)
{
	struct sfu_code_range range;
	bool unchanged = true;

	sfu_for_each_code_range(range, locked_map(process), within) {
		if (!range.binary) {
			if (is_new)
				sfu_text_copy_check(process, &range,
						    add_text_copy);
			continue;
		}
		if (is_new && !sfu_binary_has_table(range.binary))
			WRITE_ONCE(range.binary->wanted, true);
		unchanged &= fetch_table(process, &range);
		if (sfu_binary_is_fetching(range.binary))
			widen(&process->awaited, range.start, range.end);
		cond_resched();
	}
	return unchanged;
}

/* Holds the binary, if any. A file that is over the quota counts as anonymous. */
static bool read_vma(struct sfu_process *process, struct vm_area_struct *vma,
		     struct sfu_code_range *range)
{
	struct sfu_binary *binary;

	if (!sfu_vma_describe(vma, range))
		return true;
	binary = sfu_binary_get(sfu_vma_inode(vma), READ_ONCE(process->account));
	if (IS_ERR(binary))
		range->bias = SFU_BIAS_ANONYMOUS;
	else
		range->binary = binary;
	return binary != ERR_PTR(-ENOMEM);
}

/* Adds the code in @within to @fresh, or if that is NULL to the process's map. */
static bool read_vmas(struct sfu_process *process, struct sfu_code_map *fresh,
		      const struct sfu_range *within)
{
	VMA_ITERATOR(vmas, process->mm, within->start);
	struct sfu_code_range range;
	struct vm_area_struct *vma;
	bool added = true;

	for_each_vma_range(vmas, vma, within->end) {
		if (!(vma->vm_flags & VM_EXEC))
			continue;
		if (!read_vma(process, vma, &range))
			return false;
		range.start = max(range.start, within->start);
		range.end = min(range.end, within->end);
		if (fresh)
			sfu_code_map_append(fresh, &range);
		else
			added = add_to_map(process, &range, GFP_KERNEL);
		sfu_binary_put(range.binary);
		if (!added)
			return false;
		cond_resched();
	}
	return true;
}

static size_t count_code_vmas(struct mm_struct *mm)
{
	VMA_ITERATOR(vmas, mm, 0);
	struct vm_area_struct *vma;
	size_t count = 0;

	for_each_vma(vmas, vma) {
		count += !!(vma->vm_flags & VM_EXEC);
		if (count > sfu_max_mappings())
			break;
		cond_resched();
	}
	return count;
}

static bool rescan_all(struct sfu_process *process)
{
	struct sfu_code_map *map;
	size_t count;

	if (process->too_big_at &&
	    time_before(jiffies, process->too_big_at + TOO_BIG_PAUSE))
		return false;
	count = count_code_vmas(process->mm);
	process->too_big_at = count > sfu_max_mappings() ? jiffies | 1 : 0;
	if (process->too_big_at) {
		sfu_count(mappings_over_limit);
		pr_info_ratelimited(
			"a process has over %u executable mappings\n",
			sfu_max_mappings());
		return false;
	}
	map = sfu_code_map_create(count, GFP_KERNEL);
	if (!map || !read_vmas(process, map, &sfu_all_addresses)) {
		sfu_code_map_put(map);
		return false;
	}
	process->scanned_count = map->count;
	WRITE_ONCE(process->scanned_at, jiffies);
	return publish_map(process, map);
}

/* Reads the VMAs in the dirty ranges, or with @full all of them. */
static void rescan(struct sfu_process *process, bool full, bool fetch)
{
	unsigned int i, count = process->nr_dirty;

	full |= needs_full_rescan(process);
	if (full && !rescan_all(process))
		return;
	for (i = 0; !full && i < count; i++)
		if (!read_vmas(process, NULL, &process->dirty[i]))
			return;
	/* A walk that sees nothing dirty must see the new map. */
	smp_store_release(&process->nr_dirty, 0);
	if (fetch && full)
		fetch_tables(process, &sfu_all_addresses, true);
	for (i = 0; fetch && !full && i < count; i++)
		fetch_tables(process, &process->dirty[i], true);
}

void sfu_process_update(struct sfu_process *process,
			const struct sfu_range *grown,
			enum sfu_fetch_scope scope)
{
	mutex_lock(&process->lock);
	if (grown)
		sfu_process_mark_dirty(process, grown->start, grown->end);
	rescan(process,
	       test_and_clear_bit(SFU_PROCESS_FULL_RESCAN, &process->flags),
	       scope != SFU_FETCH_NONE);
	if (scope == SFU_FETCH_ALL &&
	    !fetch_tables(process, &sfu_all_addresses, false))
		rescan(process, true, true);
	mutex_unlock(&process->lock);
}

void sfu_process_hurry(struct sfu_process *process,
		       const struct sfu_range *within)
{
	const struct sfu_code_map *map;
	struct sfu_code_range range;

	rcu_read_lock();
	map = rcu_dereference(process->map);
	sfu_for_each_code_range(range, map, within)
		if (range.binary && sfu_binary_is_fetching(range.binary))
			sfu_fetch_hurry(range.binary);
	rcu_read_unlock();
}
