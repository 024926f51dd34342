/* SPDX-License-Identifier: GPL-2.0-only */
/* Installs tables, and evicts them to stay within table_budget_mb. */
#ifndef _SFU_TABLE_RESIDENT_H
#define _SFU_TABLE_RESIDENT_H

#include "table/binary.h"

/* Raised whenever every CPU's rule cache must be invalidated. */
extern atomic_long_t sfu_table_epoch;

/* Any context. */
u64 sfu_resident_bytes(void);
unsigned int sfu_resident_count(void);

/*
 * With sfu_binaries_lock held. These may sleep. The first takes over @table, and
 * frees it and returns false if it does not become resident. A table from
 * SFU_SOURCE_LOADED is pinned: it is never evicted or replaced by a fetch.
 */
bool sfu_resident_install(struct sfu_binary *binary, struct sfu_table *table,
			  enum sfu_table_source source);
/* Returns false if @binary has no pinned table. */
bool sfu_resident_unpin(struct sfu_binary *binary);
/* Frees the table, if any, and leaves the binary's state to the caller. */
void sfu_resident_drop(struct sfu_binary *binary);
/* To be called once a tick. */
void sfu_resident_enforce_budget(void);

#endif /* _SFU_TABLE_RESIDENT_H */
