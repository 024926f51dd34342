// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../programs/marks.h"
#include "ledger.h"

#define NR_ENTRIES 256
#define RING_SIZE (1 << 20)
#define MAX_CPUS 64
#define MAX_SHOWN 3
#define PAUSE_US 5000
#define PATIENCE_NS 60000000000ull

enum { FREE, WRITING, WRITTEN };

struct entry {
	atomic_int state;
	u32 tid;
	u64 time; /* just before the call */
	struct journey journey;
};

static struct entry *entries;
static struct ring rings[MAX_CPUS];
static int nr_cpus;

void ledger_open(void)
{
	struct perf_event_attr attr =
		sampler_tracepoint("syscalls/sys_enter_getppid");
	int cpu;

	entries = mmap(NULL, NR_ENTRIES * sizeof(*entries),
		       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		       0);
	attr.inherit = true;
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	nr_cpus = sfu_min(sysconf(_SC_NPROCESSORS_ONLN), MAX_CPUS);
	for (cpu = 0; cpu < nr_cpus; cpu++)
		sampler_open(&rings[cpu], attr, 0, cpu, RING_SIZE);
}

static struct entry *claim_entry(void)
{
	int i, state;

	for (;; usleep(PAUSE_US)) {
		for (i = 0; i < NR_ENTRIES; i++) {
			state = FREE;
			if (atomic_compare_exchange_strong(&entries[i].state,
							   &state, WRITING))
				return &entries[i];
		}
	}
}

/* The linker gives the bounds of a section, and so of this function. */
extern const char __start_traced[], __stop_traced[];

__attribute__((section("traced"))) KEEP int ledger_call(struct journey *journey)
{
	struct entry *entry = claim_entry();

	NOTE_CALLER(journey);
	entry->tid = gettid();
	entry->journey = *journey;
	entry->time = sampler_now();
	entry->state = WRITTEN;
	traced_call();
	return 0;
}

/* The last one that its thread wrote before the sample was taken. */
static struct entry *entry_for(const struct sample *sample)
{
	struct entry *entry, *last = NULL;

	for (entry = entries; entry < entries + NR_ENTRIES; entry++)
		if (entry->state == WRITTEN && entry->tid == sample->tid &&
		    entry->time <= sample->time &&
		    (!last || entry->time > last->time))
			last = entry;
	if (!last)
		errx(1, "thread %u has a sample of no call", sample->tid);
	return last;
}

static bool is_true(const struct stack *stack, const struct journey *journey)
{
	u32 i;

	if (!stack->count || stack->count > journey->nr_callers + 1 ||
	    stack->frames[0] < (uintptr_t)__start_traced ||
	    stack->frames[0] >= (uintptr_t)__stop_traced)
		return false;
	for (i = 1; i < stack->count; i++)
		if (stack->frames[i] !=
		    journey->callers[journey->nr_callers - i])
			return false;
	return true;
}

static void show(const struct stack *stack, const struct journey *journey)
{
	u32 i;

	fprintf(stderr, "sampled:");
	for (i = 0; i < stack->count; i++)
		fprintf(stderr, " %" PRIx64, stack->frames[i]);
	fprintf(stderr, "\n   true: %" PRIxPTR "+", (uintptr_t)__start_traced);
	for (i = journey->nr_callers; i--;)
		fprintf(stderr, " %" PRIxPTR, journey->callers[i]);
	fprintf(stderr, "\n  decoy: %" PRIxPTR "\n", journey->decoy);
}

static void check_ring(struct ring *ring, struct tally *tally)
{
	static struct sample sample;
	struct entry *entry;

	while (sampler_next(ring, &sample)) {
		entry = entry_for(&sample);
		if (!is_true(&sample.stack, &entry->journey)) {
			if (tally->wrong++ < MAX_SHOWN)
				show(&sample.stack, &entry->journey);
		} else if (sample.stack.count <= entry->journey.nr_callers) {
			tally->cut++;
		} else {
			tally->whole++;
		}
		entry->state = FREE;
	}
}

static bool awaits_samples(void)
{
	struct entry *entry;
	bool awaits = false;

	for (entry = entries; entry < entries + NR_ENTRIES; entry++) {
		if (entry->state != WRITTEN)
			continue;
		if (entry->time + PATIENCE_NS < sampler_now())
			errx(1, "a call of thread %u has no sample", entry->tid);
		awaits = true;
	}
	return awaits;
}

struct tally ledger_check(void)
{
	struct tally tally = {};
	int cpu, status;
	pid_t pid;

	do {
		usleep(PAUSE_US);
		pid = waitpid(-1, &status, WNOHANG);
		if (pid > 0 && status)
			errx(1, "a child ended with status %#x", status);
		for (cpu = 0; cpu < nr_cpus; cpu++)
			check_ring(&rings[cpu], &tally);
	} while (awaits_samples() || pid >= 0);
	return tally;
}
