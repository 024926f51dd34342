// SPDX-License-Identifier: GPL-2.0-only
/*
 * Calls through builds of programs/relay.c while they come and go, and checks each
 * frame of each sample. Prints "WHOLE CUT WRONG SWAPS". A swap is a call through
 * one build at an address where the last call met another.
 *
 *   known_stack ranges NUMBER LIBRARY...   maps that many, changes them and forks
 *   known_stack alike NUMBER LIBRARY...    that many processes map a few each
 *   known_stack dlopen STOP LIBRARY...     loads them until the file STOP exists
 */
#include <dlfcn.h>
#include <err.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/marks.h"
#include "ledger.h"

#define NR_RELAYS 3
#define CHANGES 1000 /* by each process with ranges */
#define LONGEST_RUN 300 /* of ranges that are removed at once */
#define LOADS 40 /* by each thread, before a new process takes over */
#define NR_LAYOUTS 6
#define ALIKE_SLOTS 48
#define CODE (PROT_READ | PROT_EXEC)

static char **libraries;
static int nr_libraries;
static atomic_ulong *swaps;

static KEEP uintptr_t return_address(void)
{
	return (uintptr_t)__builtin_return_address(0);
}

/* Returns the frame size of the first relay. */
static KEEP int travel(relay_fn **relays)
{
	static __thread struct journey journey;
	void *callers[MAX_CALLERS];
	int size, count = backtrace(callers, MAX_CALLERS - NR_RELAYS - 1);

	relays[NR_RELAYS] = ledger_call;
	journey = (struct journey){ relays + 1, .decoy = return_address() };
	/* libgcc knows the frames above this one. */
	while (--count)
		journey.callers[journey.nr_callers++] =
			(uintptr_t)callers[count];
	size = relays[0](&journey);
	USE(size);
	return size;
}

static void wait_for_child(void)
{
	int status;

	if (wait(&status) < 0 || status)
		errx(1, "a child has failed");
}

/* Each slot is a page of code or a hole, and then a page that keeps them apart. */
static struct slot {
	bool has_code;
	int last_size;
} *slots;
static char *region;
static size_t nr_slots, page, relay_offset;

static char *address_of(size_t slot)
{
	return region + 2 * slot * page;
}

static void map_at(size_t slot, size_t size, int protection, int fd)
{
	if (mmap(address_of(slot), size, protection,
		 MAP_PRIVATE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
		 relay_offset & -page) == MAP_FAILED)
		err(1, "mmap");
}

static void fill(size_t slot, int protection)
{
	int fd = open(libraries[random() % nr_libraries], O_RDONLY);

	if (fd < 0)
		err(1, "opening a library");
	map_at(slot, page, protection, fd);
	close(fd);
	slots[slot].has_code = true;
}

static size_t slot_with_code(void)
{
	size_t slot;

	do
		slot = random() % nr_slots;
	while (!slots[slot].has_code);
	return slot;
}

static void call_through(size_t slot)
{
	relay_fn *relays[NR_RELAYS + 1];
	int i, size;

	for (i = 0; i < NR_RELAYS; i++)
		relays[i] =
			(relay_fn *)(address_of(i ? slot_with_code() : slot) +
				     relay_offset % page);
	size = travel(relays);
	*swaps += slots[slot].last_size && slots[slot].last_size != size;
	slots[slot].last_size = size;
}

/* One anonymous range takes the place of many, and is then split by new ones. */
static void replace_run(size_t first)
{
	size_t i, count = sfu_min(1 + random() % LONGEST_RUN, nr_slots - first);

	map_at(first, 2 * count * page, CODE, -1);
	for (i = 0; i < count; i++)
		slots[first + i].has_code = false;
	call_through(slot_with_code());
	for (i = 0; i < count; i++)
		fill(first + i, CODE);
}

static void move_here(size_t slot)
{
	size_t from = slot_with_code();

	if (from == slot)
		return;
	if (mremap(address_of(from), page, page, MREMAP_MAYMOVE | MREMAP_FIXED,
		   address_of(slot)) == MAP_FAILED)
		err(1, "mremap");
	fill(from, CODE);
}

/* The call before each change leaves the old rule in the module's caches. */
static void change_ranges(void)
{
	size_t slot;
	int i;

	srandom(getpid());
	for (i = 0; i < CHANGES; i++) {
		slot = slot_with_code();
		call_through(slot);
		if (i % 50 == 0) {
			replace_run(slot);
		} else if (i % 3 == 0) {
			move_here(slot);
		} else if (i % 3 == 1) {
			munmap(address_of(slot), page);
			fill(slot, PROT_READ);
			if (mprotect(address_of(slot), page, CODE))
				err(1, "mprotect");
		} else {
			fill(slot, CODE);
		}
		call_through(slot);
	}
}

static void *load(const char *library, relay_fn **function)
{
	void *handle = dlopen(library, RTLD_NOW);

	if (!handle)
		errx(1, "%s", dlerror());
	*function = dlsym(handle, "relay");
	return handle;
}

static void make_slots(size_t number)
{
	relay_fn *function;
	Dl_info library;

	load(libraries[0], &function);
	dladdr(function, &library);
	relay_offset = (char *)function - (char *)library.dli_fbase;
	page = getpagesize();
	nr_slots = number;
	slots = calloc(nr_slots, sizeof(*slots));
	region = mmap(NULL, 2 * nr_slots * page, PROT_NONE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Parent and child start with the same ranges, and then each changes its own. */
static void use_ranges(size_t number)
{
	size_t i;
	pid_t pid;

	make_slots(number);
	for (i = 0; i < nr_slots; i++)
		fill(i * 7919 % nr_slots, CODE);
	change_ranges();
	pid = fork();
	change_ranges();
	for (i = 0; i < nr_slots; i++)
		call_through(i);
	if (pid)
		wait_for_child();
}

/* With many ranges, the last one lies in another layer of the code map. */
static void map_layout(int layout, size_t first, size_t last)
{
	size_t i, count = layout % 2 ? NR_RELAYS : ALIKE_SLOTS / 3;

	srandom(layout);
	for (i = 0; i < count; i++)
		fill(first + i, CODE);
	fill(first + last, CODE);
	for (i = first; i < nr_slots; i++)
		if (slots[i].has_code)
			call_through(i);
}

/*
 * Processes have the same files at other addresses, and other files at the same
 * ones. The file that each maps last may replace an earlier one.
 */
static void use_alike(int number)
{
	size_t first, last;

	make_slots(ALIKE_SLOTS);
	while (number--) {
		first = random() % (ALIKE_SLOTS / 3);
		last = random() % (ALIKE_SLOTS / 2);
		if (!fork()) {
			map_layout(number % NR_LAYOUTS, first, last);
			exit(0);
		}
		wait_for_child();
	}
}

static void *load_in_turn(void *unused)
{
	relay_fn *relays[NR_RELAYS + 1], *last = NULL;
	int round, i, size, last_size = 0;
	void *handles[NR_RELAYS];

	for (round = 0; round < LOADS; round++) {
		for (i = 0; i < NR_RELAYS; i++)
			handles[i] = load(libraries[random() % nr_libraries],
					  &relays[i]);
		/* The second walk may find the rules in a cache. */
		travel(relays);
		size = travel(relays);
		*swaps += relays[0] == last && size != last_size;
		last = relays[0];
		last_size = size;
		for (i = 0; i < NR_RELAYS; i++)
			dlclose(handles[i]);
	}
	return NULL;
}

static void use_dlopen(const char *stop)
{
	pthread_t thread;

	while (access(stop, F_OK)) {
		if (!fork()) {
			srandom(getpid());
			pthread_create(&thread, NULL, load_in_turn, NULL);
			load_in_turn(NULL);
			exit(pthread_join(thread, NULL));
		}
		wait_for_child();
	}
}

int main(int argc, char **argv)
{
	struct tally tally;

	libraries = argv + 3;
	nr_libraries = argc - 3;
	swaps = mmap(NULL, sizeof(*swaps), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ledger_open();
	if (!fork()) {
		if (!strcmp(argv[1], "ranges"))
			use_ranges(atoi(argv[2]));
		else if (!strcmp(argv[1], "alike"))
			use_alike(atoi(argv[2]));
		else
			use_dlopen(argv[2]);
		return 0;
	}
	tally = ledger_check();
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %lu\n", tally.whole,
	       tally.cut, tally.wrong, *swaps);
	return 0;
}
