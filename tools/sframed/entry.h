/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a worker returns, its result, and what the cache stores, an entry: a header
 * and then a result (Documentation/formats.rst). Neither source is trusted.
 */
#ifndef _SFRAMED_ENTRY_H
#define _SFRAMED_ENTRY_H

#include "common/control.h"

#define ENTRY_MAGIC "SFUCACHE"
#define ENTRY_MAX_SIZE (SFU_MAX_SFRAME_SIZE + 4096)

#define ENTRY_FINAL 0x1 /* a debug file installed later would add little */
#define ENTRY_PREPARED 0x2 /* holds a prepared table; never cached */
#define ENTRY_TEMPORARY 0x4 /* no table now, but another attempt may succeed */

struct digest {
	u8 bytes[SFU_DIGEST_SIZE];
};

/* Followed by the segments, and then the table. */
struct result_header {
	u32 flags;
	u32 nr_segments;
	char reason[SFU_REASON_SIZE]; /* why there is no table, or a warning */
};

struct entry_header {
	char magic[8];
	u32 version;
	u32 checksum; /* CRC-32 of the rest of this header */
	struct digest key;
	struct digest table; /* by which the module knows the table */
	u32 result_size;
	u32 result_checksum;
	u32 flags; /* the result's, so that it need not be read */
	u32 reserved;
};

/* One version of one file, and all else that its table depends on. */
struct entry_key {
	struct sfu_identity identity;
	u64 prepared_stamp;
	u32 converter_revision;
	u32 arch;
};

struct entry_header_v1 {
	char magic[8];
	u32 version;
	u32 checksum; /* CRC-32 of all that follows it, with the result */
	struct entry_key key;
};

/*
 * Fills in @answer, which then points into @result, and keeps its id. False if the
 * result is malformed.
 */
bool result_parse(const struct blob *result, struct sfu_answer *answer,
		  u32 *flags);

/* Fills in the magic number, the version and the checksum. */
void entry_header_seal(struct entry_header *header);
bool entry_header_is_valid(const struct entry_header *header);

/* Points @result into @entry. False if that is damaged, or has another key. */
bool entry_open_v1(const struct blob *entry, const struct entry_key *key,
		   struct blob *result);

#endif /* _SFRAMED_ENTRY_H */
