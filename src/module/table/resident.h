/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The tables in kernel memory. Binaries with equal tables share one. Tables are
 * evicted to stay within table_budget_mb, and when the machine is short of memory.
 */
#ifndef _SFU_TABLE_RESIDENT_H
#define _SFU_TABLE_RESIDENT_H

#include "table/binary.h"

/* Two tables with equal keys are equal, unless @findable is false. */
struct sfu_table_key {
	union {
		struct sfu_binary_key
			file; /* with no inode, which may be evicted */
		u8 digest[SFU_DIGEST_SIZE]; /* of a table from sframed */
	};
	u32 head_hash; /* of @file */
	u16 source; /* a table from SFU_SOURCE_LOADED is pinned: never evicted */
	u16 findable;
};

/* Raised whenever every CPU's rule cache must be invalidated. */
extern atomic_long_t sfu_table_epoch;

/* Any context. The last makes the key of @binary's own table, or of its pin. */
u64 sfu_resident_bytes(void);
unsigned int sfu_resident_count(void);
void sfu_table_key_of(const struct sfu_binary *binary, u32 head_hash,
		      enum sfu_table_source source, struct sfu_table_key *key);

/* These may sleep. */
int sfu_resident_init(void);
void sfu_resident_exit(void);
/* Takes over @table. Returns NULL if that is NULL, or if there is no memory. */
struct sfu_resident *sfu_resident_prepare(struct sfu_table *table,
					  const struct sfu_table_key *key);

/* Atomic. For one that was not installed, or NULL. */
void sfu_resident_discard(struct sfu_resident *resident);

/*
 * With sfu_binaries_lock held. The first takes over @resident, and returns whether
 * @binary now has that table. Only a pin replaces a pin.
 */
bool sfu_resident_install(struct sfu_binary *binary,
			  struct sfu_resident *resident);
/* Gives @binary the table that has @key. Returns false if there is none. */
bool sfu_resident_share(struct sfu_binary *binary,
			const struct sfu_table_key *key);
/* Returns false if no table is pinned under @key. */
bool sfu_resident_unpin(const struct sfu_table_key *key);
/* Is @binary all that keeps a pinned table resident? */
bool sfu_resident_is_last_pin(const struct sfu_binary *binary);
/* Takes away the table, if any, and leaves the binary's state to the caller. */
void sfu_resident_drop(struct sfu_binary *binary);
/* Clears binary->used, and notes the use for the order of eviction. */
void sfu_resident_touch(struct sfu_binary *binary);

/* May sleep. To be called after a table is installed, and once a tick. */
void sfu_resident_enforce_budget(void);

/* Any context. Changes whenever a binary gets a table with a descriptor. */
unsigned int sfu_runtimes_generation(void);

#endif /* _SFU_TABLE_RESIDENT_H */
