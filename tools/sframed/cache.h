/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Converted tables on disk. An entry is found by the identity that the kernel
 * reports for its file, never by anything that the file says of itself.
 */
#ifndef _SFRAMED_CACHE_H
#define _SFRAMED_CACHE_H

#include "entry.h"

/* Logs a failure, after which the other functions do nothing. */
void cache_open(const char *directory, u64 limit);
bool cache_read(const struct entry_key *key, struct blob *entry);
void cache_write(const struct entry_key *key, const struct blob *entry);

#endif /* _SFRAMED_CACHE_H */
