/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Converted tables on disk. An entry is found by a digest of its file's content,
 * or through a link that is named after the identity that the kernel reports. It
 * is never found by anything that a file says of itself.
 */
#ifndef _SFRAMED_CACHE_H
#define _SFRAMED_CACHE_H

#include "queue.h"
#include "table.h"

/* An entry of which only the header has been read. */
struct cached {
	int fd;
	struct entry_header header;
};

/* The key of a table that holds for every file with this content. */
struct digest cache_content_key(const struct digest *content, u64 debug_stamp);
/* The key of a table that holds only for the request's file. */
struct digest cache_private_key(const struct request *request);

bool cache_find(const struct digest *key, struct cached *entry);
bool cache_find_linked(const struct request *request, struct cached *entry);
/* False if the entry is damaged. */
bool cache_read(const struct cached *entry, struct table *table);
void cache_close(struct cached *entry);
/* Reads the entry that the first release would have written for the file. */
bool cache_read_v1(const struct request *request, struct table *table);

bool cache_write(const struct digest *key, const struct table *table);
/* Lets cache_find_linked() find the entry that has @key. */
void cache_link(const struct request *request, const struct digest *key);

#endif /* _SFRAMED_CACHE_H */
