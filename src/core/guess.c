// SPDX-License-Identifier: GPL-2.0-only
/*
 * Steps through code that has no rule, using its instructions and the frame
 * pointer. A frame record is the saved fp and return address that fp points at.
 * A stale frame pointer would silently skip callers, so a record is followed
 * only if it is credible.
 */
#include "walker.h"

/* Further than this from sp, a frame pointer needs more evidence. */
#define NEAR (256 << 10)
/* How many words above sp are searched for a caller that a record omits. */
#define MAX_SEARCHED 64
#define MAX_LEAF_SIZE (64 << 10)

static bool is_near_above(u64 fp, u64 sp)
{
	return !(fp & 7) && fp - sp < NEAR;
}

/*
 * A frame record is credible if two of these hold: it is @near sp, it is
 * @chained to another record just above it, and its return address follows a
 * call.
 *
 * Runtimes forge return addresses, so the call is not checked for a near record
 * that returns into JIT code. Nor is it for a near and chained one, unless the
 * address is aligned like a function pointer.
 */
static bool is_credible(struct sfu_walker *w, u64 ra, bool near, bool chained)
{
	enum sfu_call call;
	u64 target;

	if (!(near || chained) || !sfu_walker_find_code(w, ra))
		return false;
	if (near && (!w->code.is_file || (chained && ra % 16)))
		return true;
	if (near && sfu_returns_to_sigreturn(w, ra))
		return true;
	call = sfu_call_before(w, ra, &target);
	if (call != SFU_CALL_UNREADABLE)
		return call == SFU_CALL;
	/* After fork(), the code's pages are not present until first used. */
	if (near && !chained && !w->trace->wants_page)
		w->trace->wants_page = ra - 1;
	return near && chained;
}

/* Reports a missing page only if it is probably stack, and so worth a wait. */
static bool read_record(struct sfu_walker *w, bool on_stack, u64 *next, u64 *ra)
{
	if (on_stack)
		return sfu_walker_read(w, w->fp, next) &&
		       sfu_walker_read(w, w->fp + 8, ra);
	return sfu_env_read(w->env, w->fp, next) &&
	       sfu_env_read(w->env, w->fp + 8, ra);
}

/* Leaves w->code at the range around @address. */
static bool has_rule(struct sfu_walker *w, u64 address)
{
	const struct sfu_table *table;
	u64 offset;

	if (!sfu_walker_find_code(w, address) || !w->code.table ||
	    !sfu_env_spend(w->env, SFU_COST_LOOKUP))
		return false;
	table = w->code.table;
	offset = address - w->code.bias - table->base;
	return offset < table->span &&
	       sfu_table_lookup(table, offset)->kind != SFU_COMPACT_NONE;
}

/*
 * A record belongs to the function that was called from before its return
 * address @ra. If that function has rules, it is not the current one. It may
 * have left by a tail call, so it counts as skipped only if the stack below the
 * record also holds an address in code that has rules.
 */
static bool skips_caller(struct sfu_walker *w, u64 ra)
{
	u64 owner, word, at = w->sp;
	u32 left = MAX_SEARCHED;

	if (!has_rule(w, ra - 1) ||
	    sfu_call_before(w, ra, &owner) != SFU_CALL || !owner ||
	    !has_rule(w, owner) || !sfu_starts_with_record(w, owner))
		return false;
	for (; left-- && at < w->fp && sfu_env_read(w->env, at, &word); at += 8)
		if (has_rule(w, sfu_env_strip(w->env, word) - 1))
			return true;
	return false;
}

static enum sfu_end step_by_record(struct sfu_walker *w, enum sfu_end end)
{
	bool near, fp_declared, arm64 = sfu_env_arch(w->env) == SFU_ARM64;
	u64 next, ra;

	if (!sfu_walker_read_fp(w) || !w->fp || w->fp & 7)
		return end;
	fp_declared = w->keeps_fp && w->fp >= w->sp;
	/* Go keeps the record of an AArch64 frame just below sp. */
	near = is_near_above(w->fp, w->sp - (arm64 && !w->sp_inexact ? 8 : 0));
	if (!read_record(w, near || fp_declared, &next, &ra))
		return end;
	ra = sfu_env_strip(w->env, ra);
	if (!fp_declared &&
	    !is_credible(w, ra, near, is_near_above(next, w->fp + 16)))
		return end;
	/* A table that may yet arrive is the better reason. */
	if (!fp_declared && skips_caller(w, ra))
		return w->trace->wants_table ? end : SFU_END_WOULD_SKIP;
	sfu_walker_return(w, ra, w->fp + 16);
	w->fp = next;
	w->sp_inexact = arm64;
	return SFU_GO_ON;
}

static bool follows_known_call(struct sfu_walker *w, u64 ra, u64 *target)
{
	return has_rule(w, ra - 1) &&
	       sfu_call_before(w, ra, target) == SFU_CALL;
}

static bool is_x86_leaf(struct sfu_walker *w)
{
	u64 ra, target;

	return sfu_at_x86_stub(w) && sfu_env_read(w->env, w->sp, &ra) &&
	       follows_known_call(w, ra, &target);
}

/*
 * A return leaves x30 pointing into the function that it returned to. So if
 * x30 points after a call in code that has rules, this function has called
 * nothing, and x30 is its return address. It has made no frame record, unless
 * the one at fp holds that address.
 */
static bool is_arm64_leaf(struct sfu_walker *w)
{
	u64 lr, ra, target;

	if (sfu_live_register(w, SFU_ARM64_LR, &lr) != SFU_GO_ON)
		return false;
	lr = sfu_env_strip(w->env, lr);
	if (!follows_known_call(w, lr, &target))
		return false;
	/* In one file, the rules may be those of another part of this function. */
	if (w->pc - w->code.start < w->code.size &&
	    (w->pc - target >= MAX_LEAF_SIZE || has_rule(w, target)))
		return false;
	return !sfu_walker_read_fp(w) ||
	       !sfu_env_read(w->env, w->fp + 8, &ra) ||
	       sfu_env_strip(w->env, ra) != lr;
}

/* In a prologue, at a return or in a leaf, fp still belongs to the caller. */
static bool step_outside_record(struct sfu_walker *w)
{
	bool inexact = false;
	int depth = sfu_depth_outside_record(w, &inexact);
	struct sfu_rule rule;

	if (depth < 0) {
		inexact = sfu_env_arch(w->env) == SFU_ARM64;
		if (!(inexact ? is_arm64_leaf(w) : is_x86_leaf(w)))
			return false;
		depth = 0;
	}
	rule = sfu_plain_rule(sfu_env_arch(w->env), depth);
	if (sfu_step_by_rule(w, &rule) != SFU_GO_ON)
		return false;
	w->sp_inexact = inexact;
	return true;
}

/* Code that is about to return without restoring fp has made no record. */
static bool step_by_x86_epilogue(struct sfu_walker *w)
{
	struct sfu_rule rule;
	u64 ra, target;
	int depth;

	if (sfu_env_arch(w->env) != SFU_X86_64)
		return false;
	depth = sfu_x86_depth_to_return(w);
	if (depth < 0 || !sfu_walker_read(w, w->sp + depth, &ra) ||
	    !follows_known_call(w, ra, &target))
		return false;
	rule = sfu_plain_rule(SFU_X86_64, depth);
	return sfu_step_by_rule(w, &rule) == SFU_GO_ON;
}

enum sfu_end sfu_step_by_guess(struct sfu_walker *w, enum sfu_end end)
{
	if (!(w->interrupted && step_outside_record(w)) &&
	    !step_by_x86_epilogue(w)) {
		end = step_by_record(w, end);
		if (end != SFU_GO_ON)
			return end;
	}
	sfu_walker_lose_saved(w);
	w->guessed = true;
	w->last_unusual = w->trace->nr_frames;
	return SFU_GO_ON;
}
