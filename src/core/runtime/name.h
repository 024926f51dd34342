/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A token is a hash of the name that it stands for. So it stays right when a
 * runtime reuses an address, and when the system reuses a process id.
 */
#ifndef _SFU_RUNTIME_NAME_H
#define _SFU_RUNTIME_NAME_H

#include <uapi/sframe_unwind.h>

#include "../walker.h"

#define SFU_MAX_FUNCTION_TEXT 192u
#define SFU_MAX_SCOPE_TEXT (SFU_NAME_TEXT_SIZE - SFU_MAX_FUNCTION_TEXT)

/* Two multiplications, so that no small change in a word undoes one in the last. */
static __always_inline u64 sfu_hash_add(u64 hash, u64 word)
{
	hash += word * 0x61c88647;
	return (hash << 31 | hash >> 33) * 0x7a143589;
}

/* It is odd, and the address below has the same name: some tools subtract one. */
static __always_inline u64 sfu_token_of(u64 hash)
{
	return SFU_TOKEN_START | (hash & (SFU_TOKEN_SPAN - 1)) | 1;
}

/* Returns 0 if @text cannot be read. */
u64 sfu_hash_text(struct sfu_walker *w, const struct sfu_text *text);
/* Makes sure that the token for @hash has the name in @source. */
bool sfu_name_token(struct sfu_walker *w, u64 hash,
		    struct sfu_name_source *source);

#endif /* _SFU_RUNTIME_NAME_H */
