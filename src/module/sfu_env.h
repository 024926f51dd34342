/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The walker's view of the current task; see <sfu/walk.h>. Any context, under
 * RCU and with page faults disabled.
 */
#ifndef _SFU_ENV_H
#define _SFU_ENV_H

#include <linux/uaccess.h>

#include "compat/symbols.h"
#include "jit.h"
#include "memo.h"
#include "track.h"

struct sfu_env {
	const struct pt_regs *regs;
	struct sfu_space *space;
	const struct sfu_map *map; /* NULL if nothing is known */
	unsigned int nr_dirty;
	struct sfu_cpu_memos *memos; /* NULL if this walk does without */
	u64 address_mask;
	u64 direct_end; /* words below this may be read; 0 if none may */
};

/* With preemption off, which sfu_env_close() and the walk do not need. */
static __always_inline void sfu_env_open(struct sfu_env *env,
					 const struct pt_regs *regs)
{
	struct sfu_space *space = sfu_space_find(current->mm);

	*env = (struct sfu_env){ .regs = regs,
				 .space = space,
				 .address_mask = sfu_user_address_end() - 1 };
	if (likely(sfu_user_memory_is_loaded()))
		env->direct_end = env->address_mask + 2 - sizeof(u64);
	if (unlikely(!space))
		return;
	/* Before the map, since an update publishes it and then clears this. */
	env->nr_dirty = smp_load_acquire(&space->nr_dirty);
	env->map = sfu_dereference(space->map);
	if (likely(env->map && !env->nr_dirty))
		env->memos = sfu_memos_take();
}

static __always_inline void sfu_env_close(struct sfu_env *env)
{
	if (likely(env->memos))
		sfu_memos_give_back(env->memos);
}

static __always_inline enum sfu_arch sfu_env_arch(const struct sfu_env *env)
{
	return SFU_HOST_ARCH;
}

static __always_inline u64 sfu_env_register(const struct sfu_env *env, u8 reg)
{
	return sfu_regs_get(env->regs, reg);
}

static __always_inline u64 sfu_env_strip(const struct sfu_env *env, u64 address)
{
	return sfu_strip_signature(address, env->address_mask);
}

static __always_inline struct sfu_rule_cache
sfu_env_rule_cache(const struct sfu_env *env)
{
	if (unlikely(!env->memos))
		return (struct sfu_rule_cache){};
	return (struct sfu_rule_cache){
		env->memos->slots, env->memos->first_key + env->map->serial
	};
}

bool sfu_env_copy(struct sfu_env *env, u64 address, void *to, u32 size);

static __always_inline u64 sfu_env_read_limit(const struct sfu_env *env)
{
	return env->direct_end;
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

static __always_inline bool sfu_env_read(struct sfu_env *env, u64 address,
					 u64 *word)
{
	bool done;

	if (unlikely(address >= env->direct_end))
		return false;
	sfu_env_begin_reads(env);
	done = sfu_env_read_below(env, env->direct_end, address, word);
	sfu_env_end_reads(env);
	return done;
}

void sfu_env_describe_missing(const struct sfu_file *file, u64 address,
			      struct sfu_code *code);
bool sfu_env_describe_changing(struct sfu_env *env, u64 address,
			       struct sfu_code *code);

static __always_inline bool sfu_env_describe(const struct sfu_map *map,
					     u64 address, struct sfu_code *code)
{
	const struct sfu_mapping *mapping = sfu_map_find(map, address);
	struct sfu_file *file;

	if (!mapping)
		return false;
	file = mapping->file;
	*code = (struct sfu_code){
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.bias = mapping->bias,
		.missing = SFU_END_NO_TABLE,
		.is_file = file,
		.owner = file,
	};
	if (unlikely(!file)) {
		code->is_probe = mapping->bias == SFU_BIAS_UPROBES;
		return true;
	}
	code->table = sfu_dereference(file->table);
	if (unlikely(!code->table))
		sfu_env_describe_missing(file, address, code);
	else if (unlikely(!READ_ONCE(file->used)))
		WRITE_ONCE(file->used, true);
	return true;
}

static __always_inline bool sfu_env_code(struct sfu_env *env, u64 address,
					 struct sfu_code *code)
{
	if (unlikely(!env->map || env->nr_dirty))
		return sfu_env_describe_changing(env, address, code);
	return sfu_env_describe(env->map, address, code);
}

static inline const struct sfu_registration *
sfu_env_registration(const struct sfu_env *env, u64 address)
{
	return sfu_jit_find(current->mm, address);
}

bool sfu_env_missed(struct sfu_env *env, const struct sfu_code *code);
bool sfu_env_probed_return(struct sfu_env *env, struct sfu_probed_return *r);
bool sfu_env_restorer(struct sfu_env *env, u64 pc);
bool sfu_env_at_entry(struct sfu_env *env, u64 pc);

#define sfu_peek(variable, pointer) \
	(!copy_from_kernel_nofault(&(variable), pointer, sizeof(variable)))

#endif /* _SFU_ENV_H */
