/* SPDX-License-Identifier: GPL-2.0-only */
/* A result in the daemon's memory, and the digest by which the module knows it. */
#ifndef _SFRAMED_TABLE_H
#define _SFRAMED_TABLE_H

#include "entry.h"

struct table {
	void *memory; /* owned; @result lies in it */
	struct blob result;
	struct sfu_answer answer; /* has a reason if there is no table */
	u32 flags;
	struct digest digest;
};

static inline bool table_exists(const struct table *table)
{
	return table->answer.table.sframe_size;
}

/*
 * A table can take seconds to read, hash or write. So these work in steps, and
 * call queue_take() in between.
 */

/* Reads and parses a result. After a failure there is nothing to release. */
bool table_read(struct table *table, int fd, u64 offset, u64 size);
void table_release(struct table *table);
/* Sets errno if it fails. */
bool table_write(const struct table *table, int fd);
u32 table_checksum(const struct table *table);
void table_compute_digest(struct table *table);

#endif /* _SFRAMED_TABLE_H */
