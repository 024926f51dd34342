/* SPDX-License-Identifier: GPL-2.0-only */
/* Validates SFrame and builds a table from it, in kernel memory. */
#ifndef _SFU_TABLE_BUILD_H
#define _SFU_TABLE_BUILD_H

#include <sfu/table.h>
#include <uapi/sframe_unwind.h>

/* Any context. The largest temporary allocation that building may make. */
u64 sfu_build_limit(void);

/* These may sleep. @address is where the section lies in its ELF file. */
enum sfu_error sfu_build_table(const void *bytes, u64 size, u64 address,
			       const struct sfu_segment *code, u32 nr_code,
			       struct sfu_table **table);
/*
 * Leaves *@table NULL if @data is empty. When it refuses the SFrame, it returns
 * -EBADMSG and says why in @reason, which has SFU_REASON_SIZE bytes.
 */
int sfu_build_table_from_user(const struct sfu_table_data *data,
			      struct sfu_table **table, char *reason);
/* For a table that no walk has seen, or NULL. */
void sfu_table_free(struct sfu_table *table);
/* For a table that walks may still be reading. */
void sfu_table_free_rcu(const struct sfu_table *table);

#endif /* _SFU_TABLE_BUILD_H */
