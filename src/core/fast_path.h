/* SPDX-License-Identifier: GPL-2.0-only */
/* The fast path, which finds most frames. Inlined into walk.c alone. */
#ifndef _SFU_FAST_PATH_H
#define _SFU_FAST_PATH_H

#include "walker.h"

#define BANK_SIZE (SFU_NR_CACHED_RULES / 2 * sizeof(struct sfu_cached_rule))
#define ENTRY_MASK (BANK_SIZE - sizeof(struct sfu_cached_rule))

/*
 * The hash includes the key, since processes can have code at the same address.
 * Each @bank has its own hash, so that two addresses that collide in one bank
 * rarely collide in the other.
 */
static __always_inline struct sfu_cached_rule *
cache_entry(struct sfu_cached_rule *entries, u64 pc, u64 key, int bank)
{
	u32 hash = (u32)(pc + key) * (bank ? 0x85ebca6bu : 0x9e3779b1u);

	return (void *)entries + bank * BANK_SIZE + (hash >> 17 & ENTRY_MASK);
}

static __always_inline bool is_hit(const struct sfu_cached_rule *cached, u64 pc,
				   u64 key)
{
	return likely(cached->pc == pc) && likely(cached->key == key);
}

static __always_inline const struct sfu_compact_rule *
find_compact_rule(struct sfu_walker *w, u64 pc)
{
	static const struct sfu_compact_rule by_record = { 16, -8, -16,
							   SFU_COMPACT_FP };
	const struct sfu_compact_rule *rule = NULL;
	const struct sfu_table *table;
	u64 offset;

	if (!sfu_walker_find_code(w, pc - 1))
		return NULL;
	table = w->code.table;
	if (likely(table)) {
		offset = pc - 1 - w->code.bias - table->base;
		if (offset < table->span &&
		    sfu_env_spend(w->env, SFU_COST_LOOKUP))
			rule = sfu_table_lookup(table, offset);
	}
	if (likely(rule && rule->kind != SFU_COMPACT_NONE) || pc - 1 == w->pc)
		return rule;
	return sfu_runtime_keeps_fp(w, pc) &&
			       sfu_env_spend(w->env, SFU_COST_LOOKUP) ?
		       &by_record :
		       rule;
}

/* Returns the new entry for @pc, or NULL if there is none. */
static noinline const struct sfu_cached_rule *fill_rule_cache(
	struct sfu_walker *w, struct sfu_cached_rule *entries, u64 pc, u64 key)
{
	struct sfu_cached_rule *cached = cache_entry(entries, pc, key, 0);
	const struct sfu_compact_rule *rule = find_compact_rule(w, pc);

	if (!rule)
		return NULL;
	/*
	 * The interrupted pc can be any instruction and seldom recurs. Put it
	 * in the second bank, so that it does not displace a return address.
	 */
	if (pc - 1 == w->pc && cached->key == key)
		cached = cache_entry(entries, pc, key, 1);
	else
		*cache_entry(entries, cached->pc, cached->key, 1) = *cached;
	cached->pc = pc;
	cached->key = key;
	cached->rule = *rule;
	return cached;
}

/*
 * Steps through frames for as long as they have compact rules, at one stack
 * read each. Anything else, including a failed read, is left to the slow path.
 * Returns true on reaching the outermost frame. With @python, it also adds
 * Python's frames.
 */
static __always_inline bool sfu_fast_path(struct sfu_walker *w, bool python)
{
	struct sfu_env *env = w->env;
	struct sfu_trace *trace = w->trace;
	u64 *const first = trace->frames + trace->nr_frames, *next = first;
	const u64 first_pc = w->pc;
	u64 *const last = trace->frames + trace->max_frames;
	u64 pc = w->pc + w->pc_exact, sp = w->sp, cfa, ra;
	struct sfu_rule_cache cache = sfu_env_rule_cache(env);
	const u64 limit = sfu_env_read_limit(env);
	bool outermost = false;

	/*
	 * With sp below the limit and the signed test below, the CFA cannot
	 * wrap.
	 */
	if (next >= last || sp >= limit || !cache.entries)
		return false;
	sfu_env_begin_reads(env);
	do {
		const struct sfu_cached_rule *cached =
			cache_entry(cache.entries, pc, cache.key, 0);

		if (!is_hit(cached, pc, cache.key)) {
			cached = cache_entry(cache.entries, pc, cache.key, 1);
			if (!is_hit(cached, pc, cache.key)) {
				sfu_env_end_reads(env);
				cached = fill_rule_cache(w, cache.entries, pc,
							 cache.key);
				sfu_env_begin_reads(env);
				if (!cached)
					break;
			}
		}
		cfa = sp + cached->rule.cfa;
		if (unlikely(cached->rule.kind != SFU_COMPACT_SP)) {
			if (cached->rule.kind == SFU_COMPACT_FP) {
				if (w->fp_slot &&
				    !sfu_env_read_below(env, limit, w->fp_slot,
							&w->fp))
					break;
				w->fp_slot = 0;
				cfa = w->fp + cached->rule.cfa;
				if (unlikely((s64)cfa <= (s64)sp))
					break;
			} else if (cached->rule.kind == SFU_COMPACT_LEAF &&
				   sfu_env_arch(env) == SFU_ARM64 &&
				   next == trace->frames) {
				ra = sfu_env_register(env, SFU_ARM64_LR);
				goto found;
			} else {
				outermost = cached->rule.kind ==
					    SFU_COMPACT_OUTERMOST;
				if (outermost)
					*next++ = pc;
				break;
			}
		}
		if (unlikely(!sfu_env_read_below(env, limit,
						 cfa + cached->rule.ra, &ra)))
			break;
found:
		if (cached->rule.fp)
			w->fp_slot = cfa + cached->rule.fp;
		*next++ = pc;
		pc = sfu_env_strip(env, ra);
		if (python && sfu_holds_marker(w, sp, cfa)) {
			sfu_env_end_reads(env);
			trace->nr_frames = next - trace->frames;
			sfu_walker_return(w, pc, cfa);
			sfu_python_add_frames(w, sp);
			next = trace->frames + trace->nr_frames;
			sfu_env_begin_reads(env);
		}
		sp = cfa;
	} while (likely(next < last));
	sfu_env_end_reads(env);

	if (next != first) {
		*first = python ? first_pc : w->pc;
		trace->nr_frames = next - trace->frames;
		sfu_walker_return(w, pc, sp);
		sfu_walker_lose_saved(w);
	}
	return outermost;
}

#endif /* _SFU_FAST_PATH_H */
