/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The same return addresses come up again and again, so their steps are
 * remembered. A memo holds under its key, which stands for one layout of code
 * and one set of tables. To forget, the owner takes a key that it has never used.
 */
#ifndef _SFU_RULE_CACHE_H
#define _SFU_RULE_CACHE_H

#include <sfu/table.h>

/* In two banks. A new memo goes in the first, and moves on to the second. */
#define SFU_NR_CACHED_RULES 2048

struct sfu_cached_rule {
	u64 pc; /* the step is that of the byte before it */
	u64 key; /* never 0, once it is filled */
	struct sfu_compact_rule step;
	u64 padding; /* so that none spans two cache lines */
};

/* One walk at a time may use the slots. With none, it takes only full steps. */
struct sfu_rule_cache {
	struct sfu_cached_rule *entries; /* SFU_NR_CACHED_RULES, zero at first */
	u64 key;
};

#endif /* _SFU_RULE_CACHE_H */
