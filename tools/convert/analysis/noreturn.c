// SPDX-License-Identifier: GPL-2.0-only
/* Decides whether a function never returns, by following all of its paths. */
#include <search.h>
#include <stdlib.h>

#include "decode.h"
#include "noreturn.h"

#define MAX_DEPTH 12
#define MAX_BLOCKS 96
#define MAX_DECODED (2u << 20) /* of one file */

struct result {
	u64 function;
	enum { IN_DOUBT, RETURNS, NEVER_RETURNS } outcome;
};

struct blocks {
	u64 starts[MAX_BLOCKS];
	u32 count;
	bool has_return;
};

static bool is_noreturn(struct noreturn_finder *finder, u64 function, int depth);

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
	struct insn_effect effect;

	for (; ++finder->nr_decoded < MAX_DECODED; at += effect.size) {
		effect = peek_insn(finder->image, at);
		switch (effect.kind) {
		case INSN_NEXT:
		case INSN_PADDING:
			break;
		case INSN_CALL:
			if (effect.target &&
			    is_noreturn(finder, effect.target, depth + 1))
				return true;
			break;
		case INSN_BRANCH:
			return add_block(blocks, effect.target) &&
			       add_block(blocks, at + effect.size);
		case INSN_JUMP:
			return add_block(blocks, effect.target);
		default:
			blocks->has_return = effect.kind == INSN_RETURN;
			return effect.kind == INSN_TRAP;
		}
	}
	return false;
}

static int compare_results(const void *a, const void *b)
{
	const struct result *left = a, *right = b;

	return (left->function > right->function) -
	       (left->function < right->function);
}

static bool is_noreturn(struct noreturn_finder *finder, u64 function, int depth)
{
	struct result key = { function }, **known, *result;
	struct blocks blocks = { { function }, 1 };
	u32 i;

	known = tfind(&key, &finder->known, compare_results);
	if (known || depth > MAX_DEPTH)
		return known && (*known)->outcome == NEVER_RETURNS;
	/*
	 * Record it before the scan, so that a recursive call counts as
	 * returning.
	 */
	result = allocate(sizeof(*result));
	*result = key;
	if (!tsearch(result, &finder->known, compare_results))
		abort();
	for (i = 0; i < blocks.count; i++)
		if (!scan_block(finder, blocks.starts[i], &blocks, depth)) {
			result->outcome = blocks.has_return ? RETURNS :
							      IN_DOUBT;
			return false;
		}
	result->outcome = NEVER_RETURNS;
	return true;
}

bool never_returns(struct noreturn_finder *finder, u64 function)
{
	return function && is_noreturn(finder, function, 0);
}

bool surely_returns(struct noreturn_finder *finder, u64 function)
{
	struct result key = { function }, **known;

	is_noreturn(finder, function, 0);
	known = tfind(&key, &finder->known, compare_results);
	return (*known)->outcome == RETURNS;
}

void noreturn_release(struct noreturn_finder *finder)
{
	tdestroy(finder->known, free);
}
