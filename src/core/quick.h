/* SPDX-License-Identifier: GPL-2.0-only */
/* The quick steps, which are most of a walk. Inlined into sfu_walk() alone. */
#ifndef _SFU_QUICK_H
#define _SFU_QUICK_H

#include "walker.h"

#define SET_SIZE sizeof(struct sfu_memo_set)

/* By the key too, since processes can have code at the same address. */
static __always_inline struct sfu_memo_set *set_of(struct sfu_memos memos,
						   u32 mask, u64 pc)
{
	u32 hash = (u32)(pc + memos.key) * 0x9e3779b1u;

	return (void *)memos.sets + (hash >> 16 & mask);
}

static __always_inline bool is_memo_of(const struct sfu_memo *memo, u64 pc,
				       u64 key)
{
	return likely(memo->pc == pc) && likely(memo->key == key);
}

/* Returns the memo that it has made in @set, or NULL if @pc has no table. */
static noinline const struct sfu_memo *learn(struct sfu_walker *w,
					     struct sfu_memo_set *set, u64 pc,
					     u64 key)
{
	struct sfu_memo *memo = &set->memos[0];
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
		memo++;
	else
		memo[1] = memo[0];
	memo->pc = pc;
	memo->key = key;
	memo->step = *sfu_table_step(table, offset);
	return memo;
}

/*
 * Takes every step that has the short form, at one read of the stack each.
 * Whatever else comes up, a failure included, is left for a full step.
 * Returns true at the outermost frame.
 */
static __always_inline bool sfu_step_quickly(struct sfu_walker *w)
{
	struct sfu_env *env = w->env;
	struct sfu_trace *trace = w->trace;
	u64 *const first = trace->frames + trace->nr_frames, *next = first;
	u64 *const last = trace->frames + trace->max_frames;
	u64 pc = w->pc + w->pc_exact, sp = w->sp, cfa, ra;
	u32 mask = (SFU_NR_MEMO_SETS - 1) * SET_SIZE;
	struct sfu_memos memos = sfu_env_memos(env);
	struct sfu_memo_set spare SFU_UNINITIALISED;
	const u64 limit = sfu_env_read_limit(env);
	bool outermost = false;

	if (unlikely(!memos.sets)) {
		spare = (struct sfu_memo_set){};
		memos = (struct sfu_memos){ &spare, 1 };
		mask = 0;
	}
	if (next >= last || !limit)
		return false;
	sfu_env_begin_reads(env);
	do {
		struct sfu_memo_set *set = set_of(memos, mask, pc);
		const struct sfu_memo *memo = set->memos;

		if (!is_memo_of(memo, pc, memos.key) &&
		    !is_memo_of(++memo, pc, memos.key)) {
			sfu_env_end_reads(env);
			memo = learn(w, set, pc, memos.key);
			sfu_env_begin_reads(env);
			if (!memo)
				break;
		}
		cfa = sp + memo->step.cfa;
		if (unlikely(memo->step.kind != SFU_STEP_SP)) {
			if (memo->step.kind == SFU_STEP_FP) {
				if (w->fp_slot &&
				    !sfu_env_read_below(env, limit, w->fp_slot,
							&w->fp))
					break;
				w->fp_slot = 0;
				cfa = w->fp + memo->step.cfa;
				if (unlikely(cfa <= sp))
					break;
			} else if (memo->step.kind == SFU_STEP_LEAF &&
				   sfu_env_arch(env) == SFU_ARM64 &&
				   next == trace->frames) {
				ra = sfu_env_register(env, SFU_ARM64_LR);
				goto found;
			} else {
				outermost = memo->step.kind ==
					    SFU_STEP_OUTERMOST;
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

#endif /* _SFU_QUICK_H */
