// SPDX-License-Identifier: GPL-2.0-only
/* Hashes and copies the names that a runtime keeps in the process's memory. */
#include "name.h"

#define COST_BYTE 2

/* Reads whole aligned words, which cannot reach into another page. */
u64 sfu_hash_text(struct sfu_walker *w, const struct sfu_text *text)
{
	const u64 limit = sfu_env_read_limit(w->env);
	u64 at = text->address & ~7ull, hash = text->size + 1, word;
	u64 mask = U64_MAX << 8 * (text->address & 7);
	s32 left = text->size + (text->address & 7);

	if (!sfu_env_spend(w->env, SFU_COST_DECODE + COST_BYTE * text->size))
		return 0;
	sfu_env_begin_reads(w->env);
	for (; left > 0; at += 8, left -= 8, mask = U64_MAX) {
		if (!sfu_env_read_below(w->env, limit, at, &word))
			break;
		if (left < 8)
			mask &= U64_MAX >> 8 * (8 - left);
		hash = sfu_hash_add(hash, word & mask);
	}
	sfu_env_end_reads(w->env);
	return left > 0 ? 0 : hash + text->width;
}

bool sfu_name_token(struct sfu_walker *w, u64 hash,
		    struct sfu_name_source *source)
{
	source->start = sfu_token_of(hash) - 1;
	source->size = 2;
	return sfu_env_knows_name(w->env, hash) ||
	       sfu_env_add_name(w->env, hash, source) == SFU_NAME_ADDED;
}

bool sfu_name_copy(struct sfu_env *env, const struct sfu_name_source *source,
		   struct sfu_name *name)
{
	u32 i, used = 0;

	*name = (struct sfu_name){ source->start, source->size, source->kind };
	for (i = 0; i < ARRAY_SIZE(source->parts); i++) {
		const struct sfu_text *part = &source->parts[i];

		if (part->size > sizeof(name->text) - used ||
		    (part->size && !sfu_env_copy(env, part->address,
						 name->text + used, part->size)))
			return false;
		name->sizes[i] = part->size;
		name->widths[i] = part->width;
		used += part->size;
	}
	return used;
}
