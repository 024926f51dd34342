// SPDX-License-Identifier: GPL-2.0-only
/* Opens perf events, and splits their samples into kernel and user frames. */
#include <err.h>
#include <stdio.h>
#include <time.h>

#include "sampler.h"

u64 sampler_now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

struct perf_event_attr sampler_tracepoint(const char *name)
{
	struct perf_event_attr attr = ring_software_event(0);
	char path[256];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/kernel/tracing/events/%s/id", name);
	file = fopen(path, "r");
	if (!file || fscanf(file, "%llu", &attr.config) != 1)
		err(1, "%s", path);
	fclose(file);
	attr.type = PERF_TYPE_TRACEPOINT;
	return attr;
}

void sampler_open(struct ring *ring, struct perf_event_attr attr, pid_t pid,
		  int cpu, size_t ring_size)
{
	if (!ring_open(ring, attr, pid, cpu, ring_size))
		err(1, "opening an event");
}

static void parse(const struct ring_record *record, struct sample *sample)
{
	bool user = false;
	u64 i;

	if (record->header.size != offsetof(struct ring_record, ips[record->nr]))
		errx(1, "a sample's size does not match its chain");
	sample->tid = record->tid;
	sample->time = record->time;
	sample->nr_kernel_frames = 0;
	sample->stack.count = 0;
	for (i = 0; i < record->nr; i++) {
		if (record->ips[i] >= (u64)PERF_CONTEXT_MAX)
			user = record->ips[i] == (u64)PERF_CONTEXT_USER;
		else if (!user)
			sample->nr_kernel_frames++;
		else if (sample->stack.count < MAX_FRAMES)
			sample->stack.frames[sample->stack.count++] =
				record->ips[i];
		else
			errx(1, "a chain has more than %d frames", MAX_FRAMES);
	}
}

bool sampler_next(struct ring *ring, struct sample *sample)
{
	const struct ring_record *record;

	while ((record = ring_next(ring))) {
		if (record->header.type == PERF_RECORD_LOST)
			errx(1, "samples were lost");
		if (record->header.type == PERF_RECORD_SAMPLE) {
			parse(record, sample);
			return true;
		}
	}
	return false;
}
