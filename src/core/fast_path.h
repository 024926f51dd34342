/* SPDX-License-Identifier: GPL-2.0-only */
/* The quick steps, which are most of a walk. Inlined into sfu_walk() alone. */
#ifndef _SFU_FAST_PATH_H
#define _SFU_FAST_PATH_H

#include "walker.h"

#define BANK_SIZE (SFU_NR_CACHED_RULES / 2 * sizeof(struct sfu_cached_rule))
#define SLOT_MASK (BANK_SIZE - sizeof(struct sfu_cached_rule))

/*
 * By the key too, since processes can have code at the same address. Each @bank
 * has its own hash, so that rivals for one slot rarely are for both.
 */
static __always_inline struct sfu_cached_rule *
slot_of(struct sfu_cached_rule *slots, u64 pc, u64 key, int bank)
{
	u32 hash = (u32)(pc + key) * (bank ? 0x85ebca6bu : 0x9e3779b1u);

	return (void *)slots + bank * BANK_SIZE + (hash >> 17 & SLOT_MASK);
}

static __always_inline bool is_memo_of(const struct sfu_cached_rule *memo,
				       u64 pc, u64 key)
{
	return likely(memo->pc == pc) && likely(memo->key == key);
}

/* Returns the memo that it has made, or NULL if @pc has no table. */
static noinline const struct sfu_cached_rule *
learn(struct sfu_walker *w, struct sfu_cached_rule *slots, u64 pc, u64 key)
{
	struct sfu_cached_rule *memo = slot_of(slots, pc, key, 0);
	const struct sfu_table *table;
	u64 offset;

	if (!sfu_walker_find_code(w, pc - 1) || !w->code.table)
		return NULL;
	table = w->code.table;
	offset = pc - 1 - w->code.bias - table->base;
	if (offset >= table->span)
		return NULL;
	/* Code is interrupted anywhere, which must not push all callers out. */
	if (pc - 1 == w->pc && memo->key == key)
		memo = slot_of(slots, pc, key, 1);
	else
		*slot_of(slots, memo->pc, memo->key, 1) = *memo;
	memo->pc = pc;
	memo->key = key;
	memo->step = *sfu_table_lookup(table, offset);
	return memo;
}

/*
 * Takes every step that has the short form, at one read of the stack each.
 * Whatever else comes up, a failure included, is left for a full step.
 * Returns true at the outermost frame.
 */
static __always_inline bool sfu_fast_path(struct sfu_walker *w)
{
	struct sfu_env *env = w->env;
	struct sfu_trace *trace = w->trace;
	u64 *const first = trace->frames + trace->nr_frames, *next = first;
	u64 *const last = trace->frames + trace->max_frames;
	u64 pc = w->pc + w->pc_exact, sp = w->sp, cfa, ra;
	struct sfu_rule_cache memos = sfu_env_rule_cache(env);
	const u64 limit = sfu_env_read_limit(env);
	bool outermost = false;

	/* The limit keeps sp far from wrapping, as does the signed test below. */
	if (next >= last || sp >= limit || !memos.entries)
		return false;
	sfu_env_begin_reads(env);
	do {
		const struct sfu_cached_rule *memo =
			slot_of(memos.entries, pc, memos.key, 0);

		if (!is_memo_of(memo, pc, memos.key)) {
			memo = slot_of(memos.entries, pc, memos.key, 1);
			if (!is_memo_of(memo, pc, memos.key)) {
				sfu_env_end_reads(env);
				memo = learn(w, memos.entries, pc, memos.key);
				sfu_env_begin_reads(env);
				if (!memo)
					break;
			}
		}
		cfa = sp + memo->step.cfa;
		if (unlikely(memo->step.kind != SFU_COMPACT_SP)) {
			if (memo->step.kind == SFU_COMPACT_FP) {
				if (w->fp_slot &&
				    !sfu_env_read_below(env, limit, w->fp_slot,
							&w->fp))
					break;
				w->fp_slot = 0;
				cfa = w->fp + memo->step.cfa;
				if (unlikely((s64)cfa <= (s64)sp))
					break;
			} else if (memo->step.kind == SFU_COMPACT_LEAF &&
				   sfu_env_arch(env) == SFU_ARM64 &&
				   next == trace->frames) {
				ra = sfu_env_register(env, SFU_ARM64_LR);
				goto found;
			} else {
				outermost = memo->step.kind ==
					    SFU_COMPACT_OUTERMOST;
				if (outermost)
					*next++ = pc;
				break;
			}
		}
		if (unlikely(!sfu_env_read_below(env, limit,
						 cfa + memo->step.ra, &ra)))
			break;
found:
		if (memo->step.fp)
			w->fp_slot = cfa + memo->step.fp;
		*next++ = pc;
		pc = sfu_env_strip(env, ra);
		sp = cfa;
	} while (likely(next < last));
	sfu_env_end_reads(env);

	if (next != first) {
		*first = w->pc;
		trace->nr_frames += next - first;
		sfu_walker_return(w, pc, sp);
		w->rbx = SFU_RBX_IGNORED;
	}
	return outermost;
}

#endif /* _SFU_FAST_PATH_H */
