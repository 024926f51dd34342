/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads and validates samples from a perf ring. Any failure exits. */
#ifndef _LIB_SAMPLER_H
#define _LIB_SAMPLER_H

#include "common/ring.h"

#define MAX_FRAMES 1024

struct stack {
	u32 count;
	u64 frames[MAX_FRAMES];
};

struct sample {
	u32 tid;
	u64 time;
	u32 nr_kernel_frames;
	struct stack stack;
};

/* CLOCK_MONOTONIC, in nanoseconds. */
u64 sampler_now(void);

struct perf_event_attr sampler_tracepoint(const char *name);

void sampler_open(struct ring *sampler, struct perf_event_attr attr, pid_t pid,
		  int cpu, size_t ring_size);
/* False if the ring is empty. Exits if a sample was lost or is malformed. */
bool sampler_next(struct ring *sampler, struct sample *sample);

#endif /* _LIB_SAMPLER_H */
