/* SPDX-License-Identifier: GPL-2.0-only */
/* Validates SFrame and builds a table from it, in kernel memory. */
#ifndef _SFU_TABLE_BUILD_H
#define _SFU_TABLE_BUILD_H

#include <sfu/table.h>
#include <uapi/sframe_unwind.h>

/*
 * Any context. The memory that all the tables being built may take together.
 * Files' own sections, which any user can supply, get only half of it.
 */
u64 sfu_build_limit(void);

/* The rest may sleep. These are for the copy of a file's own section. */
void *sfu_build_allocate(size_t size);
void sfu_build_release(void *memory);
/* @address is where that section lies in its ELF file. */
enum sfu_error sfu_build_table(const void *bytes, u64 size, u64 address,
			       const struct sfu_segment *code, u32 nr_code,
			       struct sfu_table **table);
/*
 * Leaves *@table NULL if @data is empty. When it refuses the SFrame, it returns
 * -EBADMSG and says why in @reason, which has SFU_REASON_SIZE bytes.
 */
int sfu_build_table_from_user(const struct sfu_table_data *data,
			      struct sfu_table **table, char *reason);

/* Atomic. Frees @table, unless it is NULL, once no walk can be reading it. */
void sfu_table_free(const struct sfu_table *table);

#endif /* _SFU_TABLE_BUILD_H */
