/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A code map lists a process's executable ranges in order of address. Walks use
 * it in place of the VMAs, which an interrupt cannot safely read. It never
 * changes once it is published, so RCU alone protects it and forks share it.
 */
#ifndef _SFU_PROCESS_CODE_MAP_H
#define _SFU_PROCESS_CODE_MAP_H

#include <linux/mm_types.h>
#include <linux/refcount.h>

#include "table/binary.h"

struct sfu_range {
	unsigned long start, end;
};

/* A range without a binary has no bias, so that field says what kind it is. */
#define SFU_BIAS_ANONYMOUS 0
#define SFU_BIAS_UPROBES 1

struct sfu_code_range {
	unsigned long start, end;
	unsigned long bias; /* address minus file offset, or SFU_BIAS_* */
	struct sfu_binary *binary; /* NULL for anonymous code */
};

struct sfu_code_map {
	struct rcu_head rcu;
	refcount_t users;

	/* Walks read these, so they avoid the cache line that forks write. */
	u64 serial ____cacheline_aligned; /* unique, and above 0 */
	u32 count;
	struct sfu_code_range ranges[];
};

/* Any context. */
u64 sfu_code_map_last_serial(void);

/* Any context. The first range that ends above @address, or the array's end. */
static __always_inline const struct sfu_code_range *
sfu_code_map_search(const struct sfu_code_map *map, unsigned long address)
{
	const struct sfu_code_range *first = map->ranges;
	size_t count = map->count;

	while (count) {
		size_t half = count / 2;

		if (first[half].end <= address)
			first += count - half;
		count = half;
	}
	return first;
}

/* Any context. Copies the range that contains @address, if there is one. */
static __always_inline bool sfu_code_map_find(const struct sfu_code_map *map,
					      unsigned long address,
					      struct sfu_code_range *found)
{
	const struct sfu_code_range *range = sfu_code_map_search(map, address);

	if (range == map->ranges + map->count || range->start > address)
		return false;
	*found = *range;
	return true;
}

/*
 * Any context, under RCU. Keeps @map and its binaries beyond the read-side
 * critical section. Fails if the map has just been replaced.
 */
static inline bool sfu_code_map_hold(struct sfu_code_map *map)
{
	return refcount_inc_not_zero(&map->users);
}

/* Any context but NMI. */
void sfu_code_map_put(struct sfu_code_map *map);
/* Does @vma map a regular file or the vDSO? */
bool sfu_vma_has_binary(const struct vm_area_struct *vma);
unsigned long sfu_vma_bias(struct vm_area_struct *vma);

/*
 * These may sleep, and return a changed copy of @old, -ENOMEM or -E2BIG. The
 * first needs the mmap lock, and takes the @dirty parts from the VMAs of @mm.
 * They must be sorted and must not overlap. Its @old may be NULL.
 */
struct sfu_code_map *sfu_code_map_rescan(const struct sfu_code_map *old,
					 struct mm_struct *mm,
					 const struct sfu_range *dirty,
					 int nr_dirty);
struct sfu_code_map *sfu_code_map_with(const struct sfu_code_map *old,
				       const struct sfu_code_range *range);

#endif /* _SFU_PROCESS_CODE_MAP_H */
