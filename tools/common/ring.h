/* SPDX-License-Identifier: GPL-2.0-only */
/* A perf event that samples user stacks, and its ring. */
#ifndef _COMMON_RING_H
#define _COMMON_RING_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include <sfu/types.h>

struct ring {
	int fd;
	struct perf_event_mmap_page *page;
	size_t size;
};

/* Only a PERF_RECORD_SAMPLE has more than the header. */
struct ring_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 time, nr, ips[8188];
};

/* Samples every event, with user frames only. The caller may change either. */
struct perf_event_attr ring_software_event(u64 config);

/* These set errno when they fail. The second takes over @fd. */
bool ring_open(struct ring *ring, struct perf_event_attr attr, pid_t pid,
	       int cpu, size_t size);
bool ring_map(struct ring *ring, int fd, size_t size);
void ring_close(struct ring *ring);
/* Valid until the next call. NULL if the ring is empty. */
const struct ring_record *ring_next(struct ring *ring);

#endif /* _COMMON_RING_H */
