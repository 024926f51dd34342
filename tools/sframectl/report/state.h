/* SPDX-License-Identifier: GPL-2.0-only */
/* All that the module tells of itself. */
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

extern const struct feature features[]; /* up to one without a name */

/* Says why it fails. To be released even then. */
bool state_read(struct state *state);
void state_release(struct state *state);

u64 state_counter(const struct state *state, const char *name);
/* The reason that @counter counts, if it counts how walks ended. */
const char *counter_end(const struct sfu_counter *counter);
/* Adds up files of one name, most cut stacks first. Returns how many have any. */
size_t state_rank_by_cuts(struct state *state);

#endif /* _REPORT_STATE_H */
