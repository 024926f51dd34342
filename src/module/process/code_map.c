// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "base/params.h"
#include "process/code_map.h"

static atomic64_t last_serial ____cacheline_aligned;

u64 sfu_code_map_last_serial(void)
{
	return atomic64_read(&last_serial);
}

static void free_map(struct rcu_head *rcu)
{
	struct sfu_code_map *map = container_of(rcu, struct sfu_code_map, rcu);
	u32 i;

	for (i = 0; i < map->count; i++)
		if (map->ranges[i].binary)
			sfu_binary_put(map->ranges[i].binary);
	kvfree(map);
}

void sfu_code_map_put(struct sfu_code_map *map)
{
	if (map && refcount_dec_and_test(&map->users))
		call_rcu(&map->rcu, free_map);
}

static struct sfu_code_map *allocate_map(size_t room)
{
	struct sfu_code_map *map;

	if (room > sfu_max_mappings()) {
		sfu_count(mappings_over_limit);
		pr_info_ratelimited(
			"a process has over %u executable mappings\n",
			sfu_max_mappings());
		return ERR_PTR(-E2BIG);
	}
	map = kvmalloc(struct_size(map, ranges, room),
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

bool sfu_vma_has_binary(const struct vm_area_struct *vma)
{
	if (!vma->vm_file)
		return is_vdso(vma);
	/* A hugetlbfs file may hold a copy of code, but never an ELF file. */
	return S_ISREG(file_inode(vma->vm_file)->i_mode) &&
	       !(vma->vm_flags & (VM_IO | VM_PFNMAP | VM_HUGETLB));
}

unsigned long sfu_vma_bias(struct vm_area_struct *vma)
{
	const char *name = NULL;

	if (sfu_vma_has_binary(vma))
		return vma->vm_start -
		       (vma->vm_file ? vma->vm_pgoff << PAGE_SHIFT : 0);
	if (!vma->vm_file && vma->vm_ops && vma->vm_ops->name)
		name = vma->vm_ops->name(vma);
	return name && !strcmp(name, "[uprobes]") ? SFU_BIAS_UPROBES :
						    SFU_BIAS_ANONYMOUS;
}

/* Takes over the caller's reference to the binary. */
static void append(struct sfu_code_map *map, const struct sfu_code_range *range)
{
	struct sfu_code_range *last = map->ranges + map->count - 1;

	if (map->count && last->end == range->start &&
	    last->binary == range->binary && last->bias == range->bias) {
		last->end = range->end;
		if (last->binary)
			sfu_binary_put(last->binary);
	} else {
		map->ranges[map->count++] = *range;
	}
}

static void append_part(struct sfu_code_map *map,
			const struct sfu_code_range *range, unsigned long start,
			unsigned long end)
{
	struct sfu_code_range part = *range;

	part.start = max(part.start, start);
	part.end = min(part.end, end);
	if (part.binary)
		sfu_binary_hold(part.binary);
	append(map, &part);
}

static void append_old(struct sfu_code_map *map, const struct sfu_code_map *old,
		       unsigned long start, unsigned long end)
{
	const struct sfu_code_range *range;

	if (!old || start >= end)
		return;
	for (range = sfu_code_map_search(old, start);
	     range < old->ranges + old->count && range->start < end; range++)
		append_part(map, range, start, end);
}

static bool append_vmas(struct sfu_code_map *map, struct mm_struct *mm,
			const struct sfu_range *dirty)
{
	VMA_ITERATOR(vmas, mm, dirty->start);
	struct vm_area_struct *vma;

	for_each_vma_range(vmas, vma, dirty->end) {
		struct sfu_code_range range = {
			.start = max(vma->vm_start, dirty->start),
			.end = min(vma->vm_end, dirty->end),
			.bias = sfu_vma_bias(vma),
		};
		struct file *mapped = vma->vm_file;

		if (!(vma->vm_flags & VM_EXEC))
			continue;
		if (sfu_vma_has_binary(vma)) {
			range.binary = sfu_binary_get(
				mapped, mapped ? file_inode(mapped) : NULL);
			if (range.binary == ERR_PTR(-EDQUOT))
				range.binary = NULL;
			else if (IS_ERR(range.binary))
				return false;
		}
		append(map, &range);
	}
	return true;
}

static size_t count_vmas(struct mm_struct *mm, const struct sfu_range *dirty)
{
	VMA_ITERATOR(vmas, mm, dirty->start);
	struct vm_area_struct *vma;
	size_t count = 0;

	for_each_vma_range(vmas, vma, dirty->end) {
		count += !!(vma->vm_flags & VM_EXEC);
		if (count > sfu_max_mappings())
			break;
	}
	return count;
}

struct sfu_code_map *sfu_code_map_rescan(const struct sfu_code_map *old,
					 struct mm_struct *mm,
					 const struct sfu_range *dirty,
					 int nr_dirty)
{
	/* Each dirty part can split one old range in two. */
	size_t room = old ? old->count + nr_dirty : 0;
	unsigned long done = 0;
	struct sfu_code_map *map;
	int i;

	mmap_assert_locked(mm);
	for (i = 0; i < nr_dirty; i++)
		room += count_vmas(mm, &dirty[i]);
	map = allocate_map(room);
	if (IS_ERR(map))
		return map;
	for (i = 0; i < nr_dirty; i++) {
		append_old(map, old, done, dirty[i].start);
		if (!append_vmas(map, mm, &dirty[i])) {
			free_map(&map->rcu);
			return ERR_PTR(-ENOMEM);
		}
		done = dirty[i].end;
	}
	append_old(map, old, done, ULONG_MAX);
	return map;
}

struct sfu_code_map *sfu_code_map_with(const struct sfu_code_map *old,
				       const struct sfu_code_range *range)
{
	struct sfu_code_map *map = allocate_map(old->count + 2);

	if (IS_ERR(map))
		return map;
	append_old(map, old, 0, range->start);
	append_part(map, range, 0, ULONG_MAX);
	append_old(map, old, range->end, ULONG_MAX);
	return map;
}
