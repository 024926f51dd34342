// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler.h"

struct record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 time, nr, ips[8188];
};

struct perf_event_attr sampler_software(u64 config)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CALLCHAIN,
		.exclude_callchain_kernel = true,
	};
}

struct perf_event_attr sampler_tracepoint(const char *name)
{
	struct perf_event_attr attr = sampler_software(0);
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

void sampler_open(struct sampler *sampler, struct perf_event_attr attr,
		  pid_t pid, int cpu, size_t ring_size)
{
	sampler->fd = syscall(SYS_perf_event_open, &attr, pid, cpu, -1,
			      PERF_FLAG_FD_CLOEXEC);
	if (sampler->fd < 0)
		err(1, "perf_event_open");
	sampler->size = ring_size + getpagesize();
	sampler->ring = mmap(NULL, sampler->size, PROT_READ | PROT_WRITE,
			     MAP_SHARED, sampler->fd, 0);
	if (sampler->ring == MAP_FAILED)
		err(1, "mapping the ring");
}

void sampler_close(struct sampler *sampler)
{
	munmap(sampler->ring, sampler->size);
	close(sampler->fd);
}

static void copy_out(const struct perf_event_mmap_page *ring, void *to,
		     size_t size)
{
	const u8 *data = (const u8 *)ring + ring->data_offset;
	size_t start = ring->data_tail % ring->data_size;
	size_t first = sfu_min(size, ring->data_size - start);

	memcpy(mempcpy(to, data + start, first), data, size - first);
}

static void parse(const struct record *record, struct sample *sample)
{
	bool user = false;
	u64 i;

	if (record->header.size != offsetof(struct record, ips[record->nr]))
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

bool sampler_next(struct sampler *sampler, struct sample *sample)
{
	struct perf_event_mmap_page *ring = sampler->ring;
	static struct record record;

	while (ring->data_tail !=
	       __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE)) {
		copy_out(ring, &record, sizeof(record.header));
		copy_out(ring, &record, record.header.size);
		__atomic_store_n(&ring->data_tail,
				 ring->data_tail + record.header.size,
				 __ATOMIC_RELEASE);
		if (record.header.type == PERF_RECORD_LOST)
			errx(1, "samples were lost");
		if (record.header.type == PERF_RECORD_SAMPLE) {
			parse(&record, sample);
			return true;
		}
	}
	return false;
}
