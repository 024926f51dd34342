// SPDX-License-Identifier: GPL-2.0-only
/* Stacks through uprobes and uretprobes equal those of a run without them. */
#include <setjmp.h>
#include <unistd.h>

#include "spot.h"

#define DEPTH 5
#define NR_SPOTS 3

static struct stack expected[NR_SPOTS];
static int spots_seen;
static bool probed;
static jmp_buf jump;

static KEEP void spot(void)
{
	if (!probed)
		ask_libgcc(&expected[spots_seen++]);
	traced_call();
}

static KEEP void recurse(int depth, bool leave)
{
	char buffer[48];

	USE(buffer);
	if (depth)
		recurse(depth - 1, leave);
	else
		spot();
	if (leave)
		longjmp(jump, 1);
	USE(buffer);
}

/* A probed function that ends in a jump to another leaves two entries. */
static KEEP void forward(int depth, bool leave)
{
	recurse(depth, leave);
}

static KEEP void work(void)
{
	forward(DEPTH, false);
	if (!setjmp(jump))
		recurse(DEPTH, true);
	/* Other call sites reuse the stack slots that longjmp() abandoned. */
	forward(2, false);
	USE(0);
}

static void probe(struct ring *sampler, void *function, bool on_return)
{
	struct perf_event_attr attr = ring_software_event(on_return);
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

	if (!file || fscanf(file, "%u", &attr.type) != 1)
		err(1, "the uprobe PMU");
	fclose(file);
	attr.uprobe_path = (uintptr_t)"/proc/self/exe";
	attr.probe_offset = file_offset(function);
	sampler_open(sampler, attr, 0, -1, RING_SIZE);
}

static void expect_samples(const char *what, struct ring *sampler)
{
	static struct sample sample;
	int i;

	for (i = 0; i < NR_SPOTS; i++) {
		if (!sampler_next(sampler, &sample))
			errx(1, "%s: sample %d is missing", what, i);
		expect_frames(what, sample.stack.frames + 1,
			      sample.stack.count - 1, expected[i].frames + 1,
			      expected[i].count - 1);
	}
}

static struct ring calls, entries, returns, tail_returns;

static KEEP void begin_round(int round)
{
	probed = round;
	if (!probed)
		return;
	sampler_open(&calls, sampler_tracepoint("syscalls/sys_enter_getppid"),
		     0, -1, RING_SIZE);
	probe(&entries, spot, false);
	probe(&returns, recurse, true);
	probe(&tail_returns, forward, true);
}

int main(void)
{
	static struct sample sample;
	static volatile int round;

	/* A loop, so that both rounds come from one call site. */
	for (round = 0; round < 2; round++) {
		begin_round(round);
		work();
	}
	expect_samples("below uretprobes", &calls);
	expect_samples("at a uprobe", &entries);
	if (!sampler_next(&returns, &sample))
		errx(1, "no sample at a return");
	expect_frames("at a uretprobe", sample.stack.frames, sample.stack.count,
		      expected[0].frames + 2, expected[0].count - 2);
	return 0;
}
