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

/* The entries fit in 2 to this power of bytes. */
#define SFU_RULE_CACHE_SHIFT 15
#define SFU_RULE_INDEX_BITS 12
#define SFU_COST_CLEARING (1 << SFU_RULE_INDEX_BITS) /* see SFU_COST_STEP */

#define SFU_RULE_KEY_SHARED (1ull << 48)
#define SFU_RULE_RANGES 64

/*
 * A shared key stands for a list of ranges of files, wherever they are mapped. Its
 * entries count from the start of their range, so that they serve every process of
 * one program. The entries of any other key count from starts[0], which is 0.
 */
struct sfu_rule_key {
	u64 value; /* above 0, and with no bit above SFU_RULE_KEY_SHARED */
	u64 starts[SFU_RULE_RANGES]; /* by the number in struct sfu_code */
};

struct sfu_cached_rule {
	u64 offset; /* from starts[rule.range], to just after the rule's byte */
	struct sfu_compact_rule rule;
};

/* Zero at first. Only one walk at a time may use it. */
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
