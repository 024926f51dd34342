/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's main loop and its options. */
#ifndef _SFRAMED_SERVER_H
#define _SFRAMED_SERVER_H

#include "common/util.h"

struct server_options {
	u64 jobs, timeout_s, cache_mb;
	const char *cache;
	bool verbose, names;
};

/* Answers the module's requests until a signal says to stop. */
bool serve(int control, const struct server_options *options);

#endif /* _SFRAMED_SERVER_H */
