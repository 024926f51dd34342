/* SPDX-License-Identifier: GPL-2.0-only */
/* The names of what is in no file: generated code, and interpreted functions. */
#ifndef _TARGET_GENERATED_H
#define _TARGET_GENERATED_H

#include "common/sfu_env.h"
#include "common/util.h"

struct generated_name {
	u64 start, size;
	char *text;
};

struct generated {
	VECTOR(struct generated_name) names;
};

/* Adds the process's perf map, found as perf finds it. False if it has none. */
bool generated_read_map(struct generated *generated, pid_t pid);
enum sfu_name_result generated_add(struct generated *generated,
				   struct sfu_env *env,
				   const struct sfu_name_source *source);
/* The newest name for @address, or NULL. */
const struct generated_name *generated_find(const struct generated *generated,
					    u64 address);
void generated_release(struct generated *generated);

#endif /* _TARGET_GENERATED_H */
