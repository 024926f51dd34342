/* SPDX-License-Identifier: GPL-2.0-only */
/* The walks of all the processes that have one name, and what they run. */
#ifndef _CMD_PROGRAM_H
#define _CMD_PROGRAM_H

#include "common/control.h"
#include "sframectl/target/live.h"

/* Cut stacks that end in one place, for one reason. */
struct stop {
	struct sfu_walk_end walk; /* the first of them */
	u64 samples;
	struct program *program;
	/* Set by program_examine(). @object is NULL outside files. */
	const struct object *object;
	const char *function;
};

struct program {
	char name[16];
	u64 samples, lost, guessed;
	VECTOR(pid_t) pids;
	VECTOR(struct stop) stops;
	struct live live; /* the first process stands for all */
	VECTOR(u64) ips; /* of its first samples */
	bool is_packed; /* by UPX */

	/* Set by program_examine(). The counts are of those ips. */
	bool is_go, has_perf_map;
	u32 nr_generated, nr_without_symbol, nr_without_cfi;
	const struct object *without_symbol, *without_cfi; /* an example */
};

struct program *program_create(pid_t pid, const char *name);
void program_add(struct program *program, pid_t pid,
		 const struct sfu_walk_end *walk);
/* Looks at its files, and merges the stops that are in one function. */
void program_examine(struct program *program);
void program_free(struct program *program);

#endif /* _CMD_PROGRAM_H */
