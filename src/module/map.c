// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/slab.h>

#include "map.h"
#include "stats.h"

#define MAX_MAPPINGS 65536

static atomic64_t last_serial ____cacheline_aligned;

u64 sfu_map_last_serial(void)
{
	return atomic64_read(&last_serial);
}

static void free_map(struct rcu_head *rcu)
{
	struct sfu_map *map = container_of(rcu, struct sfu_map, rcu);
	u32 i;

	for (i = 0; i < map->count; i++)
		if (map->mappings[i].file)
			sfu_file_put(map->mappings[i].file);
	kvfree(map);
}

void sfu_map_put(struct sfu_map *map)
{
	if (map && refcount_dec_and_test(&map->users))
		call_rcu(&map->rcu, free_map);
}

static struct sfu_map *allocate_map(size_t room)
{
	struct sfu_map *map;

	if (room > MAX_MAPPINGS) {
		sfu_count(mappings_over_limit);
		pr_info_ratelimited(
			"a process has over %d executable mappings\n",
			MAX_MAPPINGS);
		return ERR_PTR(-E2BIG);
	}
	map = kvmalloc(struct_size(map, mappings, room),
		       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!map) {
		sfu_count(allocations_failed);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&map->users, 1);
	map->serial = atomic64_inc_return(&last_serial);
	map->count = 0;
	return map;
}

static bool is_vdso(const struct vm_area_struct *vma)
{
	return !vma->vm_file &&
	       vma->vm_start == (__force unsigned long)vma->vm_mm->context.vdso;
}

bool sfu_vma_has_record(const struct vm_area_struct *vma)
{
	if (!vma->vm_file)
		return is_vdso(vma);
	/* Huge pages hold a copy of code at best, never an ELF file. */
	return S_ISREG(file_inode(vma->vm_file)->i_mode) &&
	       !(vma->vm_flags & (VM_IO | VM_PFNMAP | VM_HUGETLB));
}

unsigned long sfu_vma_bias(struct vm_area_struct *vma)
{
	const char *name = NULL;

	if (sfu_vma_has_record(vma))
		return vma->vm_start -
		       (vma->vm_file ? vma->vm_pgoff << PAGE_SHIFT : 0);
	if (!vma->vm_file && vma->vm_ops && vma->vm_ops->name)
		name = vma->vm_ops->name(vma);
	return name && !strcmp(name, "[uprobes]") ? SFU_BIAS_UPROBES :
						    SFU_BIAS_ANONYMOUS;
}

/* Takes over the caller's reference to the file. */
static void append(struct sfu_map *map, const struct sfu_mapping *mapping)
{
	struct sfu_mapping *last = map->mappings + map->count - 1;

	if (map->count && last->end == mapping->start &&
	    last->file == mapping->file && last->bias == mapping->bias) {
		last->end = mapping->end;
		if (last->file)
			sfu_file_put(last->file);
	} else {
		map->mappings[map->count++] = *mapping;
	}
}

static void append_part(struct sfu_map *map, const struct sfu_mapping *mapping,
			unsigned long start, unsigned long end)
{
	struct sfu_mapping part = *mapping;

	part.start = max(part.start, start);
	part.end = min(part.end, end);
	if (part.file)
		sfu_file_hold(part.file);
	append(map, &part);
}

static void append_old(struct sfu_map *map, const struct sfu_map *old,
		       unsigned long start, unsigned long end)
{
	const struct sfu_mapping *mapping;

	if (!old || start >= end)
		return;
	for (mapping = sfu_map_search(old, start);
	     mapping < old->mappings + old->count && mapping->start < end;
	     mapping++)
		append_part(map, mapping, start, end);
}

static bool append_vmas(struct sfu_map *map, struct mm_struct *mm,
			const struct sfu_range *range)
{
	VMA_ITERATOR(vmas, mm, range->start);
	struct vm_area_struct *vma;

	for_each_vma_range(vmas, vma, range->end) {
		struct sfu_mapping mapping = {
			.start = max(vma->vm_start, range->start),
			.end = min(vma->vm_end, range->end),
			.bias = sfu_vma_bias(vma),
		};
		struct file *mapped = vma->vm_file;

		if (!(vma->vm_flags & VM_EXEC))
			continue;
		if (sfu_vma_has_record(vma)) {
			mapping.file = sfu_file_get(
				mapped, mapped ? file_inode(mapped) : NULL);
			if (mapping.file == ERR_PTR(-EDQUOT))
				mapping.file = NULL;
			else if (IS_ERR(mapping.file))
				return false;
		}
		append(map, &mapping);
	}
	return true;
}

static size_t count_vmas(struct mm_struct *mm, const struct sfu_range *range)
{
	VMA_ITERATOR(vmas, mm, range->start);
	struct vm_area_struct *vma;
	size_t count = 0;

	for_each_vma_range(vmas, vma, range->end) {
		count += !!(vma->vm_flags & VM_EXEC);
		if (count > MAX_MAPPINGS)
			break;
	}
	return count;
}

struct sfu_map *sfu_map_rescan(const struct sfu_map *old, struct mm_struct *mm,
			       const struct sfu_range *ranges, int nr_ranges)
{
	/* Each range can cut one old mapping in two. */
	size_t room = old ? old->count + nr_ranges : 0;
	unsigned long done = 0;
	struct sfu_map *map;
	int i;

	mmap_assert_locked(mm);
	for (i = 0; i < nr_ranges; i++)
		room += count_vmas(mm, &ranges[i]);
	map = allocate_map(room);
	if (IS_ERR(map))
		return map;
	for (i = 0; i < nr_ranges; i++) {
		append_old(map, old, done, ranges[i].start);
		if (!append_vmas(map, mm, &ranges[i])) {
			free_map(&map->rcu);
			return ERR_PTR(-ENOMEM);
		}
		done = ranges[i].end;
	}
	append_old(map, old, done, ULONG_MAX);
	return map;
}

struct sfu_map *sfu_map_with(const struct sfu_map *old,
			     const struct sfu_mapping *mapping)
{
	struct sfu_map *map = allocate_map(old->count + 2);

	if (IS_ERR(map))
		return map;
	append_old(map, old, 0, mapping->start);
	append_part(map, mapping, 0, ULONG_MAX);
	append_old(map, old, mapping->end, ULONG_MAX);
	return map;
}
