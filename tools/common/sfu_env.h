/* SPDX-License-Identifier: GPL-2.0-only */
/* The walker's environment outside the kernel; see <sfu/walk.h>. */
#ifndef _COMMON_SFU_ENV_H
#define _COMMON_SFU_ENV_H

#include <string.h>

#include <sfu/walk.h>

#define ARM64_ADDRESS_BITS 48

struct sfu_env {
	enum sfu_arch arch;
	u64 registers[SFU_MAX_REGISTERS];

	/* Memory that can be read directly. Other reads go to @copy, if set. */
	const u8 *window;
	u64 window_start, window_size;
	bool (*copy)(struct sfu_env *env, u64 address, void *to, u32 size);

	const struct sfu_code *ranges; /* in order */
	size_t nr_ranges;
	const struct sfu_probed_return *probes;
	size_t nr_probes;
	/* The only registration, or else a way to find one. Both are optional. */
	const struct sfu_jit_range *registration;
	const struct sfu_jit_range *(*find_registration)(struct sfu_env *env,
							 u64 address);

	/* Optional. Whoever changes the ranges must change the key. */
	struct sfu_rule_cache *rule_cache;
	struct sfu_rule_key rule_key;

	/* To name functions, set the first three. */
	const struct sfu_named_runtime *names;
	enum sfu_name_result (*add_name)(struct sfu_env *env,
					 const struct sfu_name_source *source);
	u32 thread_id;

	u32 vector_length; /* of SVE, in bytes; 0 if it is not known */
	u64 spent, budget; /* a budget of 0 has no limit */
	void *missed; /* the owner of the first range whose table was pending */
};

static inline enum sfu_arch sfu_env_arch(const struct sfu_env *env)
{
	return env->arch;
}

static inline u64 sfu_env_register(const struct sfu_env *env, u8 reg)
{
	return env->registers[reg];
}

static inline u32 sfu_env_vector_length(const struct sfu_env *env)
{
	return env->vector_length;
}

static inline u64 sfu_env_strip(const struct sfu_env *env, u64 address)
{
	return env->arch == SFU_ARM64 ?
		       address & ((1ull << ARM64_ADDRESS_BITS) - 1) :
		       address;
}

static __always_inline bool sfu_env_copy(struct sfu_env *env, u64 address,
					 void *to, u32 size)
{
	u64 offset = address - env->window_start;

	if (unlikely(offset >= env->window_size ||
		     size > env->window_size - offset))
		return env->copy && env->copy(env, address, to, size);
	memcpy(to, env->window + offset, size);
	return true;
}

static __always_inline bool sfu_env_read(struct sfu_env *env, u64 address,
					 u64 *word)
{
	return sfu_env_copy(env, address, word, sizeof(*word));
}

static inline u64 sfu_env_read_limit(const struct sfu_env *env)
{
	return U64_MAX / 2;
}

static inline void sfu_env_begin_reads(struct sfu_env *env)
{
}

static inline void sfu_env_end_reads(struct sfu_env *env)
{
}

static __always_inline bool sfu_env_read_below(struct sfu_env *env, u64 limit,
					       u64 address, u64 *word)
{
	u64 value;

	if (!sfu_env_read(env, address, &value))
		return false;
	*word = value;
	return true;
}

static inline bool sfu_env_code(struct sfu_env *env, u64 address,
				struct sfu_code *code)
{
	size_t low = 0, high = env->nr_ranges;

	while (low < high) {
		const struct sfu_code *range = &env->ranges[(low + high) / 2];

		if (address - range->start < range->size) {
			*code = *range;
			return true;
		}
		if (address < range->start)
			high = range - env->ranges;
		else
			low = range - env->ranges + 1;
	}
	return false;
}

static inline const struct sfu_jit_range *
sfu_env_registration(struct sfu_env *env, u64 address)
{
	const struct sfu_jit_range *only = env->registration;

	if (env->find_registration)
		return env->find_registration(env, address);
	return only && address - only->start < only->size ? only : NULL;
}

static inline bool sfu_env_runtime(const struct sfu_env *env,
				   struct sfu_code *code)
{
	u32 best = SFU_RUNTIME_NONE;
	size_t i;

	for (i = 0; i < env->nr_ranges; i++) {
		if (env->ranges[i].table &&
		    env->ranges[i].table->runtime.kind > best) {
			*code = env->ranges[i];
			best = code->table->runtime.kind;
		}
	}
	return best != SFU_RUNTIME_NONE;
}

static inline struct sfu_rule_cache *
sfu_env_rule_cache(const struct sfu_env *env)
{
	return env->rule_cache;
}

static inline const struct sfu_rule_key *
sfu_env_rule_key(const struct sfu_env *env)
{
	return &env->rule_key;
}

static inline bool sfu_env_missed(struct sfu_env *env,
				  const struct sfu_code *code)
{
	if (code->missing != SFU_END_PENDING)
		return false;
	env->missed = env->missed ?: code->owner;
	return true;
}

static inline bool sfu_env_probed_return(struct sfu_env *env,
					 struct sfu_probed_return *r)
{
	size_t i;

	for (i = 0; i < env->nr_probes; i++) {
		if (env->probes[i].sp >= r->sp &&
		    env->probes[i].sp <= r->sp_limit) {
			*r = env->probes[i];
			return true;
		}
	}
	return false;
}

static inline bool sfu_env_restorer(struct sfu_env *env, u64 pc)
{
	return false;
}

static inline bool sfu_env_at_entry(struct sfu_env *env, u64 pc)
{
	return false;
}

static inline const struct sfu_named_runtime *
sfu_env_names(const struct sfu_env *env)
{
	return env->names;
}

static inline bool sfu_env_knows_name(const struct sfu_env *env, u64 hash)
{
	return false;
}

static inline enum sfu_name_result sfu_env_add_name(
	struct sfu_env *env, u64 hash, const struct sfu_name_source *source)
{
	return env->add_name(env, source);
}

static inline u32 sfu_env_thread_id(const struct sfu_env *env)
{
	return env->thread_id;
}

static inline u64 sfu_env_thread_hint(const struct sfu_env *env, u32 id)
{
	return 0;
}

static inline void sfu_env_set_thread_hint(struct sfu_env *env, u32 id, u64 hint)
{
}

static inline bool sfu_env_spend(struct sfu_env *env, u32 cost)
{
	env->spent += cost;
	return !env->budget || env->spent <= env->budget;
}

#endif /* _COMMON_SFU_ENV_H */
