/* SPDX-License-Identifier: GPL-2.0-only */
/* The cache's directory, which is kept within a size and made again if deleted. */
#ifndef _SFRAMED_CACHE_DIR_H
#define _SFRAMED_CACHE_DIR_H

#include "common/util.h"

#define SUFFIX_TABLE ".table"
#define SUFFIX_LINK ".link"
#define SUFFIX_V1 ".entry"

/* Logs a failure, after which the other functions fail. */
void cache_dir_init(const char *path, u64 limit);
/* Opens a file to read it, and marks it as used. Returns -1 if there is none. */
int cache_dir_open(const char *name);
/* Marks a link as used. */
void cache_dir_touch(const char *name);
/* Makes room for @size bytes, and opens an empty file. Returns -1 if it cannot. */
int cache_dir_create(const char *name, u64 size);
void cache_dir_link(const char *name, const char *target);
void cache_dir_remove(const char *name);
/* Reports errno, the first time. */
void cache_dir_log_failure(void);

#endif /* _SFRAMED_CACHE_DIR_H */
