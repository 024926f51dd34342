/* SPDX-License-Identifier: GPL-2.0-only */
/* A live process's mappings and memory. */
#ifndef _COMMON_MAPS_H
#define _COMMON_MAPS_H

#include "util.h"

struct mapping {
	u64 start, end, offset, inode;
	bool is_code;
	const char *name; /* "" if it has none */
};

/* These set errno when they fail. */
bool maps_read(pid_t pid, void (*visit)(void *context, const struct mapping *),
	       void *context);
bool process_read(pid_t pid, u64 address, void *to, size_t size);
/* The last number on a line of /proc/PID/status, such as "NSpid:"; or -1. */
long process_number(pid_t pid, const char *field);

#endif /* _COMMON_MAPS_H */
