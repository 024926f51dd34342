/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rule cache maps a return address to its compact rule, which saves a table
 * lookup for the addresses that recur in every sample.
 *
 * Entries lie in the order in which they were filled, so a caller's is often just
 * after its callee's, in the same cache line. A walk tries that one first, and
 * otherwise goes through a hash index. When the cache is full, it is cleared.
 *
 * An entry is valid only under the key that it was filled with, which stands for
 * one layout of code. The index has that key, and an entry without a rule ends each
 * sequence of entries that share one.
 */
#ifndef _SFU_RULE_CACHE_H
#define _SFU_RULE_CACHE_H

#include <sfu/table.h>

#define SFU_RULE_CACHE_SHIFT \
	15 /* the entries fit in 2 to this power of bytes */
#define SFU_RULE_INDEX_BITS 12

struct sfu_cached_rule {
	u64 pc; /* the rule is for the byte before this address */
	struct sfu_compact_rule rule;
};

/* Zero at first. Only one walk at a time may use it. A key is from 1 to 2^49. */
struct sfu_rule_cache {
	struct sfu_cached_rule entries[(1 << SFU_RULE_CACHE_SHIFT) /
					       sizeof(struct sfu_cached_rule) -
				       1];
	u64 last_key;
	u64 used; /* bytes of the entries */
	/* A key, and in the low bits the offset of an entry. */
	u64 index[1 << SFU_RULE_INDEX_BITS];
};

static __always_inline void sfu_rule_cache_clear(struct sfu_rule_cache *cache)
{
	__builtin_memset(cache->index, 0, sizeof(cache->index));
	cache->used = 0;
}

#endif /* _SFU_RULE_CACHE_H */
