// SPDX-License-Identifier: GPL-2.0-only
#include <search.h>
#include <stdlib.h>

#include "decode.h"
#include "noreturn.h"

#define MAX_DEPTH 12
#define MAX_BLOCKS 96
#define MAX_STEPS (2u << 20) /* of one file */

struct verdict {
	u64 function;
	bool never_returns;
};

struct blocks {
	u64 starts[MAX_BLOCKS];
	u32 count;
};

static bool judge(struct noreturn_finder *finder, u64 function, int depth);

static bool add_block(struct blocks *blocks, u64 start)
{
	u32 i;

	for (i = 0; i < blocks->count; i++)
		if (blocks->starts[i] == start)
			return true;
	if (blocks->count == MAX_BLOCKS)
		return false;
	blocks->starts[blocks->count++] = start;
	return true;
}

/* False if the block may lead back to the caller. */
static bool scan_block(struct noreturn_finder *finder, u64 at,
		       struct blocks *blocks, int depth)
{
	struct flow_state unused;
	struct flow_effect effect;

	for (; ++finder->steps < MAX_STEPS; at += effect.size) {
		unused = flow_entry_state(finder->image->arch);
		effect = flow_step(finder->image, at, &unused);
		switch (effect.kind) {
		case FLOW_NEXT:
		case FLOW_PADDING:
			break;
		case FLOW_CALL:
			if (effect.target &&
			    judge(finder, effect.target, depth + 1))
				return true;
			break;
		case FLOW_BRANCH:
			return add_block(blocks, effect.target) &&
			       add_block(blocks, at + effect.size);
		case FLOW_JUMP:
			return add_block(blocks, effect.target);
		default:
			return effect.kind == FLOW_TRAP;
		}
	}
	return false;
}

static int compare_verdicts(const void *a, const void *b)
{
	const struct verdict *left = a, *right = b;

	return (left->function > right->function) -
	       (left->function < right->function);
}

static bool judge(struct noreturn_finder *finder, u64 function, int depth)
{
	struct verdict key = { function }, **known, *verdict;
	struct blocks blocks = { { function }, 1 };
	u32 i;

	known = tfind(&key, &finder->known, compare_verdicts);
	if (known || depth > MAX_DEPTH)
		return known && (*known)->never_returns;
	/* Entered first, so that a function that calls itself is taken to return. */
	verdict = allocate(sizeof(*verdict));
	*verdict = key;
	if (!tsearch(verdict, &finder->known, compare_verdicts))
		abort();
	for (i = 0; i < blocks.count; i++)
		if (!scan_block(finder, blocks.starts[i], &blocks, depth))
			return false;
	verdict->never_returns = true;
	return true;
}

bool never_returns(struct noreturn_finder *finder, u64 function)
{
	return function && judge(finder, function, 0);
}

void noreturn_release(struct noreturn_finder *finder)
{
	tdestroy(finder->known, free);
}
