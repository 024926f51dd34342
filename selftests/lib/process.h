/* SPDX-License-Identifier: GPL-2.0-only */
/* A live process's code and memory, as an environment for the core. */
#ifndef _LIB_PROCESS_H
#define _LIB_PROCESS_H

#include "common/maps.h"
#include "common/sfu_env.h"
#include "convert/convert.h"

struct process {
	struct sfu_env env;
	pid_t pid;
	bool with_tables;
	VECTOR(struct sfu_code) ranges; /* each owner is the file's name */
};

/* Exits if the table cannot be made. */
struct sfu_table *table_from(const struct blob *bytes, u64 address,
			     const struct sfu_segment *code, u32 nr_code);

/*
 * Returns the same entries each time, under a new key, which invalidates them.
 */
void use_empty_rule_cache(struct sfu_env *env);

/* Reads the list of mappings; with @convert, also makes their tables. */
void process_scan(struct process *process, pid_t pid, bool convert);
/* "file+0xoffset", valid until the next call. */
const char *process_describe(struct process *process, u64 address);

#endif /* _LIB_PROCESS_H */
