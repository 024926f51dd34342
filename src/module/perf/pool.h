/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Memory for held samples, which an NMI can take. A group of CPUs shares a pool, so
 * that one CPU can have a long backlog and a large machine still pays little.
 */
#ifndef _SFU_PERF_POOL_H
#define _SFU_PERF_POOL_H

#include <linux/sizes.h>
#include <linux/types.h>

#define SFU_MAX_PIECE_SIZE SZ_32K

/* An allocation. All zero if there is none. */
struct sfu_piece {
	struct sfu_pool *pool;
	u16 first_chunk;
	u8 nr_chunks;
	u8 share;
};

/* Any context. Takes from the pool of @cpu, and charges the current task's account. */
void *sfu_pool_take(struct sfu_piece *piece, size_t size, u32 cpu);
/* Any context. @piece may lie in the memory that it describes. */
void sfu_pool_give_back(const struct sfu_piece *piece);

/* These may sleep. Without memory for its pool, a CPU holds no samples. */
void sfu_pools_allocate(void);
/*
 * False if some memory has not been given back yet. Only those who have a piece of a
 * pool may still be taking from it.
 */
bool sfu_pools_free(void);
/* In a CPU hotplug callback. */
void sfu_pool_add_cpu(unsigned int cpu);

#endif /* _SFU_PERF_POOL_H */
