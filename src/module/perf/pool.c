// SPDX-License-Identifier: GPL-2.0-only
/*
 * A pool is divided into blocks, and a block into as many chunks as a word has bits.
 * A piece is a run of chunks in one block, so one cmpxchg() takes it.
 */
#include <linux/cpu.h>
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "base/account.h"
#include "base/counters.h"
#include "perf/pool.h"

#define CPUS_PER_POOL 64
#define NR_BLOCKS 256
#define CHUNK_SIZE (SFU_MAX_PIECE_SIZE / BITS_PER_LONG)
#define NR_CHUNKS (NR_BLOCKS * BITS_PER_LONG)
#define SHARE_BITS 7

struct sfu_pool {
	atomic_t nr_used; /* chunks */
	atomic_t shares[1 + (1 << SHARE_BITS)]; /* the same, by account; root's first */
	atomic_long_t used[NR_BLOCKS]; /* a bit for each chunk */
	u8 chunks[NR_CHUNKS][CHUNK_SIZE] ____cacheline_aligned;
};

/* These change under the CPU hotplug lock. */
static struct sfu_pool *pools[DIV_ROUND_UP(NR_CPUS, CPUS_PER_POOL)];
static bool wanted;

static u8 current_share(void)
{
	u64 id = sfu_account_of(current);

	return id == SFU_ROOT_ACCOUNT ? 0 : 1 + hash_64(id, SHARE_BITS);
}

/*
 * A user can make a page fault take for ever, and so keep a piece. So one account gets
 * only three quarters of what the others leave.
 */
static bool has_room(struct sfu_pool *pool, u8 share, int count)
{
	int left = NR_CHUNKS - atomic_read(&pool->nr_used) - count;

	return left >= 0 &&
	       (!share || atomic_read(&pool->shares[share]) + count <= 3 * left);
}

static unsigned long run_of(u32 first, u32 count)
{
	return ~0ul >> (BITS_PER_LONG - count) << first % BITS_PER_LONG;
}

/* Returns a bit for each chunk at which @count free ones start. */
static unsigned long free_runs(unsigned long used, u32 count)
{
	unsigned long starts = ~used;
	u32 length, step;

	for (length = 1; starts && length < count; length += step) {
		step = min(length, count - length);
		starts &= starts >> step;
	}
	return starts;
}

void *sfu_pool_take(struct sfu_piece *piece, size_t size, u32 cpu)
{
	u32 count = DIV_ROUND_UP(size, CHUNK_SIZE);
	struct sfu_pool *pool = READ_ONCE(pools[cpu / CPUS_PER_POOL]);
	u8 share = current_share();
	unsigned long used, starts;
	u32 i, block, first;

	if (!pool || !size || size > SFU_MAX_PIECE_SIZE ||
	    !has_room(pool, share, count))
		return NULL;
	/* Each CPU starts at its own block, and passes over one that is contended. */
	for (i = 0; i < NR_BLOCKS; i++) {
		block = (cpu * (NR_BLOCKS / CPUS_PER_POOL) + i) % NR_BLOCKS;
		used = atomic_long_read(&pool->used[block]);
		starts = free_runs(used, count);
		if (!starts)
			continue;
		first = block * BITS_PER_LONG + __ffs(starts);
		if (atomic_long_cmpxchg(&pool->used[block], used,
					used | run_of(first, count)) != used)
			continue;
		atomic_add(count, &pool->nr_used);
		atomic_add(count, &pool->shares[share]);
		*piece = (struct sfu_piece){ pool, first, count, share };
		return pool->chunks[first];
	}
	return NULL;
}

void sfu_pool_give_back(const struct sfu_piece *in_pool)
{
	const struct sfu_piece piece = *in_pool;
	struct sfu_pool *pool = piece.pool;

	if (!pool)
		return;
	/* Release: the next user of the chunks, and of the pool, comes after us. */
	atomic_long_fetch_andnot_release(
		run_of(piece.first_chunk, piece.nr_chunks),
		&pool->used[piece.first_chunk / BITS_PER_LONG]);
	atomic_sub(piece.nr_chunks, &pool->shares[piece.share]);
	atomic_sub_return_release(piece.nr_chunks, &pool->nr_used);
}

void sfu_pool_add_cpu(unsigned int cpu)
{
	struct sfu_pool *pool, **slot = &pools[cpu / CPUS_PER_POOL];

	if (!wanted || *slot)
		return;
	pool = kvmalloc_node(sizeof(*pool), GFP_KERNEL | __GFP_NOWARN,
			     cpu_to_node(cpu));
	if (!pool) {
		sfu_count(allocations_failed);
		return;
	}
	memset(pool, 0, offsetof(struct sfu_pool, chunks));
	smp_store_release(slot, pool); /* after the zeroes */
}

void sfu_pools_allocate(void)
{
	int cpu;

	cpus_read_lock();
	wanted = true;
	for_each_online_cpu(cpu)
		sfu_pool_add_cpu(cpu);
	cpus_read_unlock();
}

bool sfu_pools_free(void)
{
	bool all = true;
	int i;

	cpus_read_lock();
	wanted = false;
	for (i = 0; i < ARRAY_SIZE(pools); i++) {
		if (pools[i] && atomic_read_acquire(&pools[i]->nr_used)) {
			all = false;
			continue;
		}
		kvfree(pools[i]);
		pools[i] = NULL;
	}
	cpus_read_unlock();
	return all;
}
