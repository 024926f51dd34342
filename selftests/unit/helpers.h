/* SPDX-License-Identifier: GPL-2.0-only */
/* The test harness, and builders of rules and tables for the unit tests. */
#ifndef _UNIT_HELPERS_H
#define _UNIT_HELPERS_H

#include <kselftest_harness.h>
#include <sfu/format.h>

#include "process.h"

#define CODE 0x1000
#define CODE_SIZE 0x40000

static const struct sfu_segment code_segment = { CODE, CODE, CODE_SIZE };
static const struct sfu_rule no_rule = { .kind = SFU_RULE_NONE };

static u64 random_state = 1;

static inline u64 below(u64 limit)
{
	random_state = random_state * 6364136223846793005ull +
		       1442695040888963407ull;
	return (random_state >> 24) % limit;
}

/* Exactly as large as its bytes, so that ASan sees any read past them. */
static inline struct blob from_hex(const char *text)
{
	struct blob blob = { allocate(strlen(text)) };
	int length;

	for (; sscanf(text, " %2hhx%n", &blob.data[blob.size], &length) == 1;
	     text += length)
		blob.size++;
	blob.data = reallocate(blob.data, blob.size, 1);
	return blob;
}

static inline enum sfu_error try_table(const struct blob *bytes, u64 address,
				       struct sfu_sframe *sframe,
				       struct sfu_table **table)
{
	const struct sfu_source source = blob_source(bytes);

	*table = NULL;
	return sfu_sframe_open(sframe, &source, address) ?:
		       sfu_table_build(sframe, &code_segment, 1,
				       &heap_allocator, table);
}

static inline struct sfu_rule frame_rule(u8 reg, s32 cfa, s32 ra, s32 fp)
{
	struct sfu_rule rule = { .kind = SFU_RULE_FRAME,
				 .cfa = sfu_in_register(reg, cfa) };

	if (ra)
		rule.ra = sfu_saved_at(ra);
	if (fp)
		rule.fp = sfu_saved_at(fp);
	return rule;
}

static inline struct sfu_location deref_of(u8 reg, s32 offset)
{
	return (struct sfu_location){ offset, SFU_BASE_REGISTER, reg, true, 0 };
}

#endif /* _UNIT_HELPERS_H */
