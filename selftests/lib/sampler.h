/* SPDX-License-Identifier: GPL-2.0-only */
/* A perf event that samples user stacks, and its ring. Failures exit. */
#ifndef _SELFTESTS_SAMPLER_H
#define _SELFTESTS_SAMPLER_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include <sfu/types.h>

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

struct sampler {
	int fd;
	struct perf_event_mmap_page *ring;
	size_t size;
};

/* Period 1, and only user frames; the caller may change either. */
struct perf_event_attr sampler_software(u64 config);
struct perf_event_attr sampler_tracepoint(const char *name);

void sampler_open(struct sampler *sampler, struct perf_event_attr attr,
		  pid_t pid, int cpu, size_t ring_size);
void sampler_close(struct sampler *sampler);
/* False if the ring is empty. Exits if a sample was lost or is malformed. */
bool sampler_next(struct sampler *sampler, struct sample *sample);

#endif /* _SELFTESTS_SAMPLER_H */
