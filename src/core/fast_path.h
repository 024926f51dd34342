/* SPDX-License-Identifier: GPL-2.0-only */
/* The fast path, which finds most frames. Inlined into walk.c alone. */
#ifndef _SFU_FAST_PATH_H
#define _SFU_FAST_PATH_H

#include "walker.h"

#define ENTRY_MASK ((1 << SFU_RULE_CACHE_SHIFT) - 1)

/* Only the low bits of an address are the same in every process of a program. */
static __always_inline u64 *index_slot(const struct sfu_env *env,
				       struct sfu_rule_cache *cache, u64 key,
				       u64 pc)
{
	if (sfu_env_arch(env) == SFU_ARM64)
		pc /= 4;
	return &cache->index[(pc + key) % (1 << SFU_RULE_INDEX_BITS)];
}

static __always_inline bool is_entry_for(const struct sfu_cached_rule *entry,
					 const u64 *starts, u64 pc)
{
	return pc - starts[entry->rule.range] == entry->offset;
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
		if (likely(offset < table->span &&
			   sfu_env_spend(w->env, SFU_COST_LOOKUP)))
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
static noinline const struct sfu_cached_rule *
fill_rule_cache(struct sfu_walker *w, u64 pc, struct sfu_rule_cache *cache,
		const struct sfu_rule_key *key)
{
	const struct sfu_compact_rule *rule = find_compact_rule(w, pc);
	const u64 value = key->value;
	struct sfu_cached_rule *entry;
	u64 at;
	u8 range;

	if (unlikely(!rule))
		return NULL;
	if (unlikely(cache->used >=
		     sizeof(cache->entries) - 2 * sizeof(*entry))) {
		sfu_env_spend(w->env, SFU_COST_CLEARING);
		sfu_rule_cache_clear(cache);
	}
	at = cache->used;
	if (unlikely(cache->last_key != value)) {
		cache->last_key = value;
		at += sizeof(*entry);
	}
	cache->used = at + sizeof(*entry);
	*index_slot(w->env, cache, value, pc) = value << SFU_RULE_CACHE_SHIFT |
						at;
	range = value & SFU_RULE_KEY_SHARED ? w->code.number : 0;
	entry = (void *)cache->entries + at;
	entry[0].offset = pc - key->starts[range];
	__builtin_memcpy(&entry[0].rule, rule, sizeof(*rule));
	entry[0].rule.range = range;
	entry[1].offset = 0;
	entry[1].rule.kind = SFU_COMPACT_NONE;
	entry[1].rule.range = 0;
	return entry;
}

/*
 * Hides where a value came from. Without this, the compiler keeps older values for
 * the rare cases below, which costs the common one an instruction for each.
 */
#define opaque(value)                       \
	({                                  \
		__auto_type copy = (value); \
                                            \
		asm("" : "+r"(copy));       \
		copy;                       \
	})

/* Within a batch of reads. */
static __always_inline bool read_return(struct sfu_env *env, u64 limit,
					const struct sfu_cached_rule *cached,
					u64 cfa, u64 *ra)
{
	s64 offset = sfu_env_arch(env) == SFU_X86_64 ? -8 : cached->rule.ra;

	return sfu_env_read_below(env, limit, cfa + offset, ra);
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
	u64 *const last = trace->frames + trace->max_frames;
	u64 pc = w->pc + w->pc_exact, sp = w->sp, fp_slot = w->fp_slot;
	u64 callee_sp, cfa, slot, fp_at;
	struct sfu_rule_cache *cache = sfu_env_rule_cache(env);
	const u64 limit = sfu_env_read_limit(env), first_pc = w->pc;
	const struct sfu_rule_key *key = sfu_env_rule_key(env);
	const u64 address_mask = sfu_env_strip(env, U64_MAX);
	const struct sfu_cached_rule *cached;
	const u64 *starts;
	bool outermost = false;

	/*
	 * With sp below the limit and the signed test below, the CFA cannot
	 * wrap.
	 */
	if (unlikely(next >= last || sp >= limit || !cache))
		return false;
	starts = opaque(&key->starts[0]);
	sfu_env_begin_reads(env);
	*next = pc;
	goto search;
	for (;;) {
		/* A step that fails leaves this uncounted, and sp as it was. */
		*next = pc;
		if (!is_entry_for(++cached, starts, pc)) {
			pc = *opaque(next);
search:
			slot = *index_slot(env, cache, key->value, pc);
			/* This is within the entries even under speculation. */
			cached = (void *)cache->entries + (slot & ENTRY_MASK);
			if (unlikely(slot >> SFU_RULE_CACHE_SHIFT !=
					     key->value ||
				     !is_entry_for(cached, starts, pc))) {
				sfu_env_end_reads(env);
				cached = fill_rule_cache(w, *opaque(next),
							 cache, key);
				sfu_env_begin_reads(env);
				if (!cached)
					break;
			}
		}
		callee_sp = sp;
		if (likely(cached->rule.kind == SFU_COMPACT_SP)) {
			sp += cached->rule.cfa;
			if (unlikely(!read_return(env, limit, cached, sp,
						  &pc))) {
				sp -= opaque(cached)->rule.cfa;
				break;
			}
		} else if (opaque(cached)->rule.kind == SFU_COMPACT_FP) {
			if (unlikely(!fp_slot))
				cfa = w->fp;
			else if (!sfu_env_read_below(env, limit, fp_slot, &cfa))
				break;
			cfa += cached->rule.cfa;
			if (unlikely((s64)cfa <= (s64)sp ||
				     !read_return(env, limit, cached, cfa, &pc)))
				break;
			sp = cfa;
		} else if (opaque(cached)->rule.kind == SFU_COMPACT_LEAF &&
			   sfu_env_arch(env) == SFU_ARM64 &&
			   next == trace->frames) {
			pc = sfu_env_register(env, SFU_ARM64_LR);
			sp += cached->rule.cfa;
		} else {
			outermost = opaque(cached)->rule.kind ==
				    SFU_COMPACT_OUTERMOST;
			break;
		}
		fp_at = opaque((s64)cached->rule.fp);
		fp_slot = fp_at ? sp + fp_at : fp_slot;
		next++;
		pc &= address_mask;
		if (python && sfu_holds_marker(w, callee_sp, sp)) {
			sfu_env_end_reads(env);
			trace->nr_frames = next - trace->frames;
			sfu_walker_return(w, pc, sp);
			sfu_python_add_frames(w, callee_sp);
			next = trace->frames + trace->nr_frames;
			sfu_env_begin_reads(env);
		}
		if (unlikely(next >= last))
			goto full;
	}
	pc = *opaque(next);
	next += outermost;
full:
	sfu_env_end_reads(env);

	if (next != first) {
		*first = python ? first_pc : w->pc;
		trace->nr_frames = next - trace->frames;
		if (likely(outermost))
			return true;
		sfu_walker_return(w, pc, sp);
		sfu_walker_lose_saved(w);
	}
	w->fp_slot = fp_slot;
	return false;
}

#endif /* _SFU_FAST_PATH_H */
