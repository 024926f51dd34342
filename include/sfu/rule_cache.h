/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rule cache maps a return address to its compact rule, which saves a table
 * lookup for the addresses that recur in every sample.
 *
 * An entry is valid only under the key that it was filled with. A key stands
 * for one layout of code and one set of tables, so the cache's owner
 * invalidates all entries by switching to a key that it has never used.
 */
#ifndef _SFU_RULE_CACHE_H
#define _SFU_RULE_CACHE_H

#include <sfu/table.h>

/*
 * The entries form two banks. A new rule goes into the first bank, and the one
 * that it displaces moves to the second.
 */
#define SFU_NR_CACHED_RULES 2048

struct sfu_cached_rule {
	u64 pc; /* the rule is for the byte before this address */
	u64 key; /* never 0, once it is filled */
	struct sfu_compact_rule rule;
	u64 padding; /* keeps an entry within one cache line */
};

/*
 * Only one walk at a time may use the entries. If @entries is NULL, the walk
 * takes the slow path for every frame.
 */
struct sfu_rule_cache {
	struct sfu_cached_rule *entries; /* SFU_NR_CACHED_RULES, zero at first */
	u64 key;
};

#endif /* _SFU_RULE_CACHE_H */
