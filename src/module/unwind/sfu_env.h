/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The walker's view of the current task, or of a copy of a stack; see <sfu/walk.h>.
 * Any context, under RCU and with page faults disabled.
 */
#ifndef _SFU_ENV_H
#define _SFU_ENV_H

#include <linux/uaccess.h>

#include "compat/compat.h"
#include "compat/nmi.h"
#include "process/jit.h"
#include "process/names.h"
#include "unwind/rule_cache.h"
#include "unwind/stack_copy.h"

/* What these functions charge to the walk's budget, in instructions at most. */
#define SFU_COST_READ 45
#define SFU_COST_COPY 60
#define SFU_COST_SEARCH 380 /* of the code map, or of the registrations */

struct sfu_env {
	const struct pt_regs *regs;
	struct sfu_process *process;
	const struct sfu_code_map *map; /* NULL if the process has none yet */
	/* If set, the walk looks at nothing that belongs to the current task. */
	struct sfu_stack_copy *copy;
	struct sfu_cpu_rule_cache *rule_cache; /* NULL if the walk cannot use it */
	struct sfu_name_set *names; /* NULL if the walk names nothing */
	u64 address_mask;
	u64 read_limit; /* words below this may be read; 0 if none may */
	s32 budget;
	unsigned int nr_dirty;
	struct sfu_range dirty[SFU_MAX_DIRTY];
};

void sfu_env_read_dirty(struct sfu_env *env);

/*
 * For the current task, whose memory must be loaded. Needs preemption off. The walk
 * itself and sfu_env_close() do not.
 */
static __always_inline void sfu_env_open(struct sfu_env *env,
					 const struct pt_regs *regs, s32 budget,
					 bool may_name)
{
	struct sfu_process *process = sfu_process_find(current->mm);
	const struct sfu_code_map *map;
	unsigned int nr_dirty;

	env->regs = regs;
	env->process = process;
	env->copy = NULL;
	env->rule_cache = NULL;
	env->names = process && may_name ? sfu_names_of(process) : NULL;
	env->address_mask = sfu_user_address_end() - 1;
	env->read_limit = env->address_mask + 2 - sizeof(u64);
	env->budget = budget;
	if (unlikely(!process)) {
		env->map = NULL;
		env->nr_dirty = 0;
		return;
	}
	/* Read these before the map: an update publishes the map, then clears them. */
	nr_dirty = smp_load_acquire(&process->nr_dirty);
	env->nr_dirty = nr_dirty;
	if (unlikely(nr_dirty))
		sfu_env_read_dirty(env);
	map = sfu_dereference(process->map);
	env->map = map;
	if (unlikely(!map || nr_dirty))
		return;
	/* Pairs with sfu_rule_key_make(). */
	if (unlikely(!smp_load_acquire(&map->rule_key.value)))
		env->budget -= sfu_rule_key_make((struct sfu_code_map *)map);
	env->rule_cache = sfu_rule_cache_get(&env->budget);
}

static __always_inline void sfu_env_close(struct sfu_env *env)
{
	if (likely(env->rule_cache))
		sfu_rule_cache_put(env->rule_cache);
}

static __always_inline bool sfu_env_spend(struct sfu_env *env, u32 cost)
{
	env->budget -= cost;
	return likely(env->budget >= 0);
}

static __always_inline enum sfu_arch sfu_env_arch(const struct sfu_env *env)
{
	return SFU_HOST_ARCH;
}

static __always_inline u64 sfu_env_register(const struct sfu_env *env, u8 reg)
{
	return sfu_regs_get(env->regs, reg);
}

static inline u32 sfu_env_vector_length(const struct sfu_env *env)
{
	return env->copy ? env->copy->vector_length : sfu_vector_length();
}

static __always_inline u64 sfu_env_strip(const struct sfu_env *env, u64 address)
{
	return sfu_strip_signature(address, env->address_mask);
}

static __always_inline struct sfu_rule_cache *
sfu_env_rule_cache(const struct sfu_env *env)
{
	return likely(env->rule_cache) ? env->rule_cache->rules : NULL;
}

static __always_inline const struct sfu_rule_key *
sfu_env_rule_key(const struct sfu_env *env)
{
	return &env->map->rule_key;
}

bool sfu_env_copy(struct sfu_env *env, u64 address, void *to, u32 size);
bool sfu_env_read(struct sfu_env *env, u64 address, u64 *word);

static __always_inline u64 sfu_env_read_limit(const struct sfu_env *env)
{
	return env->read_limit;
}

static __always_inline void sfu_env_begin_reads(struct sfu_env *env)
{
	sfu_user_reads_begin();
}

static __always_inline void sfu_env_end_reads(struct sfu_env *env)
{
	user_access_end();
}

static __always_inline bool sfu_env_read_below(struct sfu_env *env, u64 limit,
					       u64 address, u64 *word)
{
	return sfu_read_user_below(limit, address, word);
}

void sfu_env_describe_missing(const struct sfu_binary *binary, u64 address,
			      struct sfu_code *code);
bool sfu_env_describe_dirty(struct sfu_env *env, u64 address,
			    struct sfu_code *code);

static __always_inline bool sfu_env_describe(const struct sfu_code_map *map,
					     u64 address, struct sfu_code *code)
{
	struct sfu_code_range range;
	u32 number = sfu_code_map_find(map, address, &range);
	struct sfu_binary *binary;

	if (!number)
		return false;
	binary = range.binary;
	/* With an initialiser, GCC would first clear it all, and slowly. */
	code->start = range.start;
	code->size = range.end - range.start;
	code->bias = range.bias;
	code->sframe_size = 0;
	code->missing = SFU_END_NO_TABLE;
	code->number = number;
	code->is_file = binary;
	code->is_probe = false;
	code->owner = binary;
	if (unlikely(!binary)) {
		code->table = NULL;
		code->is_probe = range.bias == SFU_BIAS_UPROBES;
		return true;
	}
	code->table = sfu_dereference(binary->table);
	if (unlikely(!code->table))
		sfu_env_describe_missing(binary, address, code);
	else if (unlikely(!READ_ONCE(binary->used)))
		WRITE_ONCE(binary->used, true);
	return true;
}

static __always_inline bool sfu_env_code(struct sfu_env *env, u64 address,
					 struct sfu_code *code)
{
	sfu_env_spend(env, SFU_COST_SEARCH);
	if (unlikely(!env->map || env->nr_dirty))
		return sfu_env_describe_dirty(env, address, code);
	return sfu_env_describe(env->map, address, code);
}

static inline const struct sfu_jit_range *
sfu_env_registration(struct sfu_env *env, u64 address)
{
	if (env->copy || !sfu_jit_count())
		return NULL;
	sfu_env_spend(env, SFU_COST_SEARCH);
	return sfu_jit_find(current->mm, address);
}

static __always_inline const struct sfu_named_runtime *
sfu_env_names(const struct sfu_env *env)
{
	return SFU_HAS_RUNTIMES && env->names ? &env->names->runtime : NULL;
}

static __always_inline bool sfu_env_knows_name(const struct sfu_env *env,
					       u64 hash)
{
	return sfu_name_set_has(env->names, hash);
}

static inline enum sfu_name_result sfu_env_add_name(
	struct sfu_env *env, u64 hash, const struct sfu_name_source *source)
{
	sfu_env_spend(env, SFU_COST_SEARCH + source->size / 256);
	return sfu_name_set_add(env->names, env, hash, source);
}

static inline u32 sfu_env_thread_id(const struct sfu_env *env)
{
	return task_pid_vnr(current);
}

static inline u64 sfu_env_thread_hint(const struct sfu_env *env, u32 id)
{
	return READ_ONCE(env->names->thread_hints[id % SFU_THREAD_HINTS]);
}

static inline void sfu_env_set_thread_hint(struct sfu_env *env, u32 id, u64 hint)
{
	WRITE_ONCE(env->names->thread_hints[id % SFU_THREAD_HINTS], hint);
}

bool sfu_env_runtime(struct sfu_env *env, struct sfu_code *code);
bool sfu_env_missed(struct sfu_env *env, const struct sfu_code *code);
bool sfu_env_probed_return(struct sfu_env *env, struct sfu_probed_return *r);
bool sfu_env_restorer(struct sfu_env *env, u64 pc);
bool sfu_env_at_entry(struct sfu_env *env, u64 pc);

/* Reads kernel memory that may have been freed. False if that faults. */
#define sfu_peek(variable, pointer) \
	(!copy_from_kernel_nofault(&(variable), pointer, sizeof(variable)))

#endif /* _SFU_ENV_H */
