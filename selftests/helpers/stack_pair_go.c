// SPDX-License-Identifier: GPL-2.0-only
/*
 * Go switches stacks without always clearing the frame pointer, so the stock walk
 * can stray into frames that the thread has left. This tells those from true ones
 * by the runtime's own state and function names, without our walker or its rules.
 */
#include <string.h>

#include "stack_pair.h"

/* On arm64, Go keeps the record of the innermost frame this far below sp. */
#define RECORD_BELOW_SP (IS_ARM64 ? 8 : 0)
#define ARM64_BL 0x25 /* the top six bits */

static const char *function_of(const struct stack_pair *pair, u32 index)
{
	return history_go_function(moment_of(pair),
				   pair->stock[index].address - !!index);
}

static bool is_in(const struct stack_pair *pair, u32 index, const char *name)
{
	return !strcmp(function_of(pair, index), name);
}

static bool is_on_g_stack(const struct stack_pair *pair, u64 address)
{
	return address >= pair->go.stack_low && address < pair->go.stack_high;
}

static bool has_g(const struct stack_pair *pair)
{
	return pair->go.m && is_on_g_stack(pair, pair->sp);
}

/*
 * The thread has let go of the goroutine that called the frame @index if curg is
 * null, or if it has got as far as choosing the next. That goroutine may now be
 * running elsewhere, which is why later versions of Go clear the frame pointer.
 */
static bool has_let_go(const struct stack_pair *pair, u32 index)
{
	if (!is_in(pair, index, "runtime.mcall") &&
	    !is_in(pair, index, "runtime.morestack"))
		return false;
	if (has_g(pair) && !pair->go.curg)
		return true;
	while (index--)
		if (is_in(pair, index, "runtime.schedule") ||
		    is_in(pair, index, "runtime.execute"))
			return true;
	return false;
}

/* gogo never returns. It sets g first, and the frame pointer only later. */
static bool has_old_fp_in_gogo(const struct stack_pair *pair)
{
	bool in_gogo = is_in(pair, 0, "gogo") ||
		       (is_in(pair, 0, "runtime.save_g") &&
			!strcmp(history_go_function(moment_of(pair), pair->link),
				"gogo"));

	return in_gogo && pair->go.m &&
	       !is_on_g_stack(pair, pair->stock[1].record);
}

/*
 * On arm64, a switch to the system stack loads the frame pointer that the last
 * call back from C saved, even after that call has returned.
 */
static bool is_popped(const struct stack_pair *pair, u64 record)
{
	return has_g(pair) && is_on_g_stack(pair, record) &&
	       record + RECORD_BELOW_SP < pair->sp;
}

/*
 * On arm64, Go's main() saves neither x29 nor x30, so the next record is its
 * caller's. That shows in the call before the record's return address, which is
 * of another function. A stack that omits a caller is wrong from there on.
 */
static bool skips_caller_of_main(const struct stack_pair *pair, u32 index)
{
	const struct stock_frame *frame = &pair->stock[index];
	u32 call = sfu_le32(frame->code + PAIR_CODE_SIZE - 4);
	u64 callee = frame->address - 4 + ((s32)(call << 6) >> 4);

	return IS_ARM64 && is_in(pair, index - 1, "main") &&
	       call >> 26 == ARM64_BL &&
	       strcmp(history_go_function(moment_of(pair), callee), "main");
}

bool pair_go_is_astray(const struct stack_pair *pair, u32 index)
{
	u32 i;

	if (has_old_fp_in_gogo(pair))
		return true;
	for (i = 1; i <= index; i++)
		if (is_popped(pair, pair->stock[i].record) ||
		    has_let_go(pair, i - 1) || skips_caller_of_main(pair, i))
			return true;
	return false;
}
