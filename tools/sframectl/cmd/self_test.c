// SPDX-License-Identifier: GPL-2.0-only
/*
 * Samples a known stack, for sframectl doctor. This file is always built
 * without frame pointers, so that only a table can unwind it.
 */
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/ring.h"
#include "self_test.h"

#define RING_SIZE (256 << 10)
#define NR_CALLS 4
#define MAX_START_SIZE 128 /* of _start, up to its call */

/* Innermost first. The chain passes through the C library's qsort(). */
static u64 return_addresses[NR_CALLS];
static char *fresh_page;

#define RETURN_ADDRESS ((uintptr_t)__builtin_return_address(0))
#define NOT_A_TAIL_CALL() asm volatile("" : : : "memory")

static noinline void touch(void)
{
	return_addresses[0] = RETURN_ADDRESS;
	__atomic_store_n(fresh_page, 1, __ATOMIC_RELAXED);
}

static noinline int compare(const void *a, const void *b)
{
	return_addresses[1] = RETURN_ADDRESS;
	touch();
	NOT_A_TAIL_CALL();
	return 0;
}

static noinline void sort(void)
{
	int pair[2] = { 0 };

	return_addresses[2] = RETURN_ADDRESS;
	qsort(pair, ARRAY_SIZE(pair), sizeof(*pair), compare);
}

static bool is_whole(const struct ring_record *record)
{
	u64 i, found = 0;

	for (i = 0; i < record->nr && found < NR_CALLS; i++)
		found += record->ips[i] == return_addresses[found];
	return found == NR_CALLS &&
	       record->ips[record->nr - 1] - getauxval(AT_ENTRY) <
		       MAX_START_SIZE;
}

noinline enum self_test_result self_test_run(struct error_message *message)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_PAGE_FAULTS);
	enum self_test_result result = SELF_TEST_CUT;
	const struct ring_record *record;
	struct ring ring;

	return_addresses[3] = RETURN_ADDRESS;
	attr.exclude_kernel = true;
	fresh_page = mmap(NULL, 1, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (fresh_page == MAP_FAILED ||
	    !ring_open(&ring, attr, 0, -1, RING_SIZE)) {
		fail_errno(message);
		return SELF_TEST_REFUSED;
	}
	sort();
	while (result != SELF_TEST_WHOLE && (record = ring_next(&ring)))
		if (record->header.type == PERF_RECORD_SAMPLE &&
		    is_whole(record))
			result = SELF_TEST_WHOLE;
	ring_close(&ring);
	munmap(fresh_page, 1);
	return result;
}
