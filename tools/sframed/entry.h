/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An entry is the result of converting one file, as a worker returns it and as
 * the cache stores it (Documentation/formats.rst). Neither source is trusted.
 */
#ifndef _SFRAMED_ENTRY_H
#define _SFRAMED_ENTRY_H

#include "common/control.h"

#define ENTRY_MAGIC "SFUCACHE"
#define ENTRY_VERSION 1
#define ENTRY_MAX_SIZE (SFU_MAX_SFRAME_SIZE + 4096)

/* The table is worth caching: a debug file installed later would add little. */
#define ENTRY_FINAL 0x1
#define ENTRY_PREPARED 0x2 /* holds a prepared table; never cached */

/* All that the outcome depends on. */
struct entry_key {
	struct sfu_identity identity;
	u64 prepared_stamp;
	u32 converter_revision;
	u32 arch;
};

/* Followed by the segments, and then the table. */
struct entry_header {
	char magic[8];
	u32 version;
	u32 checksum; /* CRC-32 of all that follows it */
	struct entry_key key;
	u32 flags;
	u32 nr_segments;
	char reason[SFU_REASON_SIZE]; /* why there is no table */
};

/* With no @table, the entry holds just the @reason. */
struct blob entry_make(const struct entry_key *key, u32 flags,
		       const struct sfu_layout *layout,
		       const struct blob *table, const char *reason);
/*
 * Fills in @answer, which then points into @entry. False if the entry is
 * damaged, or was made for another key.
 */
bool entry_parse(const struct blob *entry, const struct entry_key *key,
		 struct sfu_answer *answer, u32 *flags);

#endif /* _SFRAMED_ENTRY_H */
