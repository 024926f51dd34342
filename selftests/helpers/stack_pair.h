/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides whether the frame pointers gave a better stack than the module. */
#ifndef _HELPERS_STACK_PAIR_H
#define _HELPERS_STACK_PAIR_H

#include <sfu/arch.h>

#include "code_history.h"
#include "side_by_side.h"

#define IS_ARM64 (SFU_HOST_ARCH == SFU_ARM64)

struct comparison {
	bool identical;
	bool stale; /* the stock walk found leftovers of earlier calls */
	u32 nr_true; /* of the stock walk's frames */
	/* The first true frame that ours lacks, or 0; and where ours would have it. */
	u32 missing, missing_at;
};

static inline struct moment moment_of(const struct stack_pair *pair)
{
	return (struct moment){ pair->pid, pair->time };
}

/* Does Go's own state show that the stock walk has gone astray by frame @index? */
bool pair_go_is_astray(const struct stack_pair *pair, u32 index);

struct comparison pair_compare(const struct stack_pair *pair);
void pair_print(const struct stack_pair *pair,
		const struct comparison *comparison);

#endif /* _HELPERS_STACK_PAIR_H */
