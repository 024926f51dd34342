// SPDX-License-Identifier: GPL-2.0-only
/*
 * Samples a known stack, for sframectl doctor. This file is always built
 * without frame pointers, so that only a table can unwind it.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "self_test.h"

#define RING_SIZE (256 << 10)
#define STACK_SIZE (2 << 20)
#define GAP (256 << 10) /* several pages, of any size */
#define PERIOD 5000000 /* cycles or nanoseconds */
#define NR_SAMPLES 20
#define MAX_CPU_SECONDS 3
#define NR_CALLS 5

struct run {
	struct self_test *test;
	struct ring ring;
	u64 return_addresses[NR_CALLS]; /* innermost first */
	char *outer_frames;
	int error;
};

/* Not on the stack, part of which is taken away. */
static struct run run;

#define NOTE_CALL(n) \
	(run.return_addresses[n] = (uintptr_t)__builtin_return_address(0))
#define KEEP(pointer) asm volatile("" : : "r"(pointer) : "memory")

static bool time_is_up(void)
{
	struct timespec used;

	return clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used) ||
	       used.tv_sec >= MAX_CPU_SECONDS;
}

static bool spin_until_sampled(void)
{
	const __u64 *head = &run.ring.page->data_head;
	u64 before = __atomic_load_n(head, __ATOMIC_RELAXED);
	unsigned int i;

	for (i = 1; __atomic_load_n(head, __ATOMIC_RELAXED) == before; i++)
		if (i % (1 << 22) == 0 && time_is_up())
			return false;
	return true;
}

static noinline void be_sampled(void)
{
	uintptr_t page = (uintptr_t)run.outer_frames & -(long)getpagesize();
	int i;

	NOTE_CALL(0);
	ioctl(run.ring.fd, PERF_EVENT_IOC_ENABLE, 0);
	for (i = 0; i < NR_SAMPLES; i++) {
		/* Each deferred walk brings the pages back. */
		if (run.test->cold)
			madvise((char *)page - GAP / 2, GAP, MADV_DONTNEED);
		if (!spin_until_sampled())
			break;
	}
	ioctl(run.ring.fd, PERF_EVENT_IOC_DISABLE, 0);
	KEEP(NULL);
}

static noinline int compare(const void *a, const void *b)
{
	char gap[GAP];

	NOTE_CALL(1);
	KEEP(gap);
	be_sampled();
	KEEP(gap);
	return 0;
}

/* So that the chain passes through the C library. */
static noinline void sort(void)
{
	int pair[2] = { 0 };

	NOTE_CALL(2);
	run.outer_frames = (char *)pair;
	qsort(pair, ARRAY_SIZE(pair), sizeof(*pair), compare);
	run.outer_frames = NULL;
}

/* The gap keeps the thread's own data, at the top of its stack, resident. */
static noinline void descend(void)
{
	char gap[GAP];

	NOTE_CALL(3);
	KEEP(gap);
	sort();
	KEEP(gap);
}

/* The last of the known calls is the C library's, which clone() has called. */
static bool is_whole(const struct ring_record *record)
{
	u64 i, found = 0;

	for (i = 0; i < record->nr && found < NR_CALLS; i++)
		found += record->ips[i] == run.return_addresses[found];
	return found == NR_CALLS && i < record->nr;
}

/* On a hybrid processor, plain cycles counts only on the first kind of core. */
static int move_to_first_cpu(void)
{
	cpu_set_t set;
	int cpu = 0;

	if (sched_getaffinity(0, sizeof(set), &set))
		return -1;
	while (!CPU_ISSET(cpu, &set))
		cpu++;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(0, sizeof(set), &set) ? -1 : cpu;
}

static void *in_thread(void *unused)
{
	const struct ring_record *record;
	struct self_test *test = run.test;

	NOTE_CALL(4);
	if (!ring_open(&run.ring, test->attr, 0, move_to_first_cpu(),
		       RING_SIZE)) {
		run.error = errno;
		return NULL;
	}
	descend();
	while ((record = ring_next(&run.ring))) {
		if (record->header.type != PERF_RECORD_SAMPLE)
			continue;
		test->nr_samples++;
		test->nr_whole += is_whole(record);
	}
	ring_close(&run.ring);
	return NULL;
}

bool self_test_run(struct self_test *test)
{
	/* Shared memory keeps its contents when its pages are unmapped. */
	void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;
	int error;

	if (stack == MAP_FAILED)
		return false;
	test->nr_samples = test->nr_whole = 0;
	run = (struct run){ .test = test };
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_SIZE);
	error = pthread_create(&thread, &attributes, in_thread, NULL) ?:
			pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
	munmap(stack, STACK_SIZE);
	errno = error ?: run.error;
	return !errno;
}

void self_test_use_timer(struct self_test *test)
{
	test->attr = ring_software_event(PERF_COUNT_SW_CPU_CLOCK);
	test->attr.sample_period = PERIOD;
	test->attr.disabled = true;
	test->event = "cpu-clock";
}

static bool can_open(struct perf_event_attr attr)
{
	struct ring ring;

	if (!ring_open(&ring, attr, 0, -1, RING_SIZE))
		return false;
	ring_close(&ring);
	return true;
}

void self_test_use_default(struct self_test *test)
{
	static const char *const names[] = { "cycles", "cycles:p", "cycles:pp",
					     "cycles:ppp" };
	struct perf_event_attr attr;
	int precision, exclude_guest;

	self_test_use_timer(test);
	attr = test->attr;
	attr.type = PERF_TYPE_HARDWARE;
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	for (precision = ARRAY_SIZE(names); precision--;) {
		/* Some drivers insist on this flag, and some refuse it. */
		for (exclude_guest = 2; exclude_guest--;) {
			attr.precise_ip = precision;
			attr.exclude_guest = exclude_guest;
			if (can_open(attr)) {
				test->attr = attr;
				test->event = names[precision];
				return;
			}
		}
	}
}
