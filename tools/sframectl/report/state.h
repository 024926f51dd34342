/* SPDX-License-Identifier: GPL-2.0-only */
/* A snapshot of the module's status, counters and files. */
#ifndef _REPORT_STATE_H
#define _REPORT_STATE_H

#include "common/control.h"

#define MAX_COUNTERS 256
#define START_DAEMON "run 'systemctl start sframed', or 'sframed &'"

struct state {
	struct sfu_status status;
	struct sfu_counter counters[MAX_COUNTERS];
	VECTOR(struct sfu_file_info) files;
};

struct feature {
	u32 flag;
	const char *name;
};

extern const struct feature features[]; /* ends with a NULL name */

/* Logs why it fails. Call state_release() even then. */
bool state_read(struct state *state);
void state_release(struct state *state);

u64 state_counter(const struct state *state, const char *name);
/* The end reason that @counter counts, or NULL for any other counter. */
const char *counter_end(const struct sfu_counter *counter);
/*
 * Merges files with the same name, drops those without cut stacks, and sorts
 * the rest by cut stacks, most first. Returns how many are left.
 */
size_t state_rank_by_cuts(struct state *state);

#endif /* _REPORT_STATE_H */
