/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What code each process had mapped at each moment, going by perf's records. It
 * answers for processes that have ended, and uses nothing of the module.
 */
#ifndef _HELPERS_CODE_HISTORY_H
#define _HELPERS_CODE_HISTORY_H

#include "common/ring.h"

struct moment {
	u32 pid;
	u64 time; /* CLOCK_MONOTONIC, in nanoseconds */
};

/* Makes an event write the records that history_add() needs. */
void history_request(struct perf_event_attr *attr);
/* Exits if records were lost. */
void history_add(const struct perf_event_header *record);

/* The name of the mapping. NULL if @address is not in executable memory. */
const char *history_name(struct moment moment, u64 address);
/* Does the CFI, as libdw reads it, say that code here has no caller? */
bool history_is_outermost(struct moment moment, u64 address);
/* Reads code from the file that was mapped. False for anonymous code. */
bool history_read(struct moment moment, u64 address, void *to, size_t size);
/* The name in .gopclntab of the function at @address, or the empty string. */
const char *history_go_function(struct moment moment, u64 address);
/* "file+0xaddress function", valid until the next call. */
const char *history_describe(struct moment moment, u64 address, bool is_return);

#endif /* _HELPERS_CODE_HISTORY_H */
