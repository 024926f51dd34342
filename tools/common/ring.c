// SPDX-License-Identifier: GPL-2.0-only
/* Opens a perf event, and reads records from its ring buffer. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring.h"

struct perf_event_attr ring_software_event(u64 config)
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

bool ring_open(struct ring *ring, struct perf_event_attr attr, pid_t pid,
	       int cpu, size_t size)
{
	int fd = syscall(SYS_perf_event_open, &attr, pid, cpu, -1,
			 PERF_FLAG_FD_CLOEXEC);

	return fd >= 0 && ring_map(ring, fd, size);
}

bool ring_map(struct ring *ring, int fd, size_t size)
{
	ring->fd = fd;
	ring->size = size + getpagesize();
	ring->page = mmap(NULL, ring->size, PROT_READ | PROT_WRITE, MAP_SHARED,
			  ring->fd, 0);
	if (ring->page == MAP_FAILED)
		close(ring->fd);
	return ring->page != MAP_FAILED;
}

void ring_close(struct ring *ring)
{
	munmap(ring->page, ring->size);
	close(ring->fd);
}

static void copy_out(const struct perf_event_mmap_page *page, void *to,
		     size_t size)
{
	const u8 *data = (const u8 *)page + page->data_offset;
	size_t start = page->data_tail % page->data_size;
	size_t first = sfu_min(size, page->data_size - start);

	memcpy(mempcpy(to, data + start, first), data, size - first);
}

const struct ring_record *ring_next(struct ring *ring)
{
	struct perf_event_mmap_page *page = ring->page;
	static struct ring_record record;

	if (page->data_tail ==
	    __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE))
		return NULL;
	copy_out(page, &record, sizeof(record.header));
	copy_out(page, &record, record.header.size);
	__atomic_store_n(&page->data_tail, page->data_tail + record.header.size,
			 __ATOMIC_RELEASE);
	return &record;
}
