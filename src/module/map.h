/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A map lists a process's executable ranges in order. It never changes once it
 * is published, so walks read it under RCU alone, and forks share it.
 */
#ifndef _SFU_MAP_H
#define _SFU_MAP_H

#include <linux/refcount.h>

#include "file.h"

struct sfu_range {
	unsigned long start, end;
};

/* For mappings without a file. */
#define SFU_BIAS_ANONYMOUS 0
#define SFU_BIAS_UPROBES 1

struct sfu_mapping {
	unsigned long start, end;
	unsigned long bias; /* address minus file offset, or SFU_BIAS_* */
	struct sfu_file *file; /* NULL for anonymous code */
};

struct sfu_map {
	struct rcu_head rcu;
	refcount_t users;

	/* Off the line that forks write, since walks read these. */
	u64 serial ____cacheline_aligned; /* above 0, and no other map's */
	u32 count;
	struct sfu_mapping mappings[];
};

/* Any context. */
u64 sfu_map_last_serial(void);

/* Any context. The first mapping that ends above @address, or the map's end. */
static __always_inline const struct sfu_mapping *
sfu_map_search(const struct sfu_map *map, unsigned long address)
{
	const struct sfu_mapping *first = map->mappings;
	size_t count = map->count;

	while (count) {
		size_t half = count / 2;

		if (first[half].end <= address)
			first += count - half;
		count = half;
	}
	return first;
}

static __always_inline const struct sfu_mapping *
sfu_map_find(const struct sfu_map *map, unsigned long address)
{
	const struct sfu_mapping *mapping = sfu_map_search(map, address);

	if (mapping == map->mappings + map->count || mapping->start > address)
		return NULL;
	return mapping;
}

/* Any context but NMI. */
void sfu_map_put(struct sfu_map *map);
/* Is @vma a regular file's, or the vDSO? */
bool sfu_vma_has_record(const struct vm_area_struct *vma);
unsigned long sfu_vma_bias(struct vm_area_struct *vma);

/*
 * These may sleep, and return a new map, -ENOMEM or -E2BIG. The first reads
 * @ranges of @mm again, under its mmap lock; they must be sorted and apart. @old
 * may be NULL.
 */
struct sfu_map *sfu_map_rescan(const struct sfu_map *old, struct mm_struct *mm,
			       const struct sfu_range *ranges, int nr_ranges);
struct sfu_map *sfu_map_with(const struct sfu_map *old,
			     const struct sfu_mapping *mapping);

#endif /* _SFU_MAP_H */
