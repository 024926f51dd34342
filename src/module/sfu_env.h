/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The walker's view of the current task; see <sfu/walk.h>. Any context, under
 * RCU and with page faults disabled.
 */
#ifndef _SFU_ENV_H
#define _SFU_ENV_H

#include <linux/uaccess.h>

#include "space.h"

struct sfu_env {
	const struct pt_regs *regs;
	struct sfu_space *space;
	const struct sfu_map *map; /* NULL if nothing is known */
	unsigned int nr_dirty;
	u64 address_mask;
	/* Words below this may be read directly; 0 until the first checked read. */
	u64 direct_end;
};

static __always_inline void sfu_env_init(struct sfu_env *env,
					 const struct pt_regs *regs)
{
	struct sfu_space *space = sfu_space_find(current->mm);

	*env = (struct sfu_env){ .regs = regs,
				 .space = space,
				 .address_mask = sfu_user_address_end() - 1 };
	if (unlikely(!space))
		return;
	/* Before the map, since an update publishes it and then clears this. */
	env->nr_dirty = smp_load_acquire(&space->nr_dirty);
	env->map = sfu_dereference(space->map);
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

bool sfu_env_copy(struct sfu_env *env, u64 address, void *to, u32 size);

static __always_inline bool sfu_env_read(struct sfu_env *env, u64 address,
					 u64 *word)
{
	const u64 __user *from = (const u64 __user *)address;
	u64 copy;

	if (unlikely(address >= env->direct_end)) {
		if (!sfu_env_copy(env, address, &copy, sizeof(copy)))
			return false;
		*word = copy;
		return true;
	}
	return sfu_read_user_word(from, word);
}

bool sfu_env_code(struct sfu_env *env, u64 address, struct sfu_code *code);
bool sfu_env_missed(struct sfu_env *env, const struct sfu_code *code);
bool sfu_env_probed_return(struct sfu_env *env, struct sfu_probed_return *r);
bool sfu_env_restorer(struct sfu_env *env, u64 pc);
bool sfu_env_at_entry(struct sfu_env *env, u64 pc);

#define sfu_peek(variable, pointer) \
	(!copy_from_kernel_nofault(&(variable), pointer, sizeof(variable)))

#endif /* _SFU_ENV_H */
