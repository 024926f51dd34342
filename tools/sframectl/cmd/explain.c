// SPDX-License-Identifier: GPL-2.0-only
/*
 * Samples a process as perf would. A sample does not say why its walk ended, so
 * that is told from its last frame: from what the module holds for that file,
 * and from the rule that the file has there.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "command.h"
#include "common/ring.h"
#include "sframectl/report/report.h"
#include "sframectl/report/state.h"
#include "sframectl/target/live.h"

#define PERIOD_NS 2000000
#define RING_SIZE (256 << 10)
#define POLL_MS 50
#define MAX_STOPS_SHOWN 10

struct verdict {
	const char *reason, *why, *fix;
};

static const struct verdict too_deep = {
	"depth",
	"the stack is deeper than the kernel's limit",
	"with no profiler running, raise the sysctl kernel.perf_event_max_stack",
};

static const struct verdict jit_code = {
	"no_table",
	"code outside any file, with no frame pointer to follow",
	"have the JIT keep frame pointers, or register its code: sfu_jit_create(3)",
};

static const struct verdict no_daemon = {
	"no_table",
	"the file has no table, since sframed is not running",
	START_DAEMON,
};

static const struct verdict unconverted = {
	"no_table",
	"no table could be made for the file",
	"install its debug file, or rebuild it with -fasynchronous-unwind-tables",
};

static const struct verdict pending = {
	"table_pending",
	"the file's table has not come yet",
	"run 'sframectl sync', and see sframed's log if that fails",
};

static const struct verdict evicted = {
	"table_evicted",
	"the file's table does not fit in the budget",
	"raise /sys/module/sframe_unwind/parameters/table_budget_mb",
};

static const struct verdict no_rule = {
	"no_rule",
	"the file has no unwind information for this address",
	"install its debug file, or add CFI directives if this is assembly",
};

static const struct verdict no_caller = {
	"no_caller",
	"the function's rule led to no readable return address",
	"nothing if a fiber starts here; else raise the parameter defer_ms, or mend its CFI",
};

/* Samples with the same last frame, and then with the same function. */
struct stop {
	u64 address, samples;
	bool is_deep;
	const struct verdict *verdict; /* NULL if the stacks are whole */
	const struct sfu_file_info *info;
	const char *file, *function;
};

struct survey {
	VECTOR(struct ring) rings;
	VECTOR(struct stop) stops;
	u64 max_stack, samples;
};

static void tally(struct survey *survey, const struct ring_record *record)
{
	struct stop *stop, last = { .samples = 1 };
	u64 i, nr_frames = 0;

	for (i = 0; i < record->nr; i++)
		if (record->ips[i] < (u64)PERF_CONTEXT_MAX)
			last.address = record->ips[i] - !!nr_frames++;
	if (!nr_frames)
		return;
	last.is_deep = nr_frames >= survey->max_stack;
	survey->samples++;
	vector_for_each(stop, &survey->stops) {
		if (stop->address == last.address &&
		    stop->is_deep == last.is_deep) {
			stop->samples++;
			return;
		}
	}
	vector_add(&survey->stops, last);
}

/* An event for each CPU also covers the threads that come later. */
static bool take_samples(struct survey *survey, pid_t pid,
			 unsigned int duration_ms)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_CPU_CLOCK);
	const struct ring_record *record;
	struct ring opened, *ring;
	unsigned int waited;
	int cpu;

	attr.sample_period = PERIOD_NS;
	attr.exclude_idle = true;
	for (cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		if (ring_open(&opened, attr, -1, cpu, RING_SIZE)) {
			vector_add(&survey->rings, opened);
		} else if (errno != ENODEV) {
			complain(NULL,
				 "cannot sample: %s; run 'sframectl doctor'",
				 strerror(errno));
			return false;
		}
	}
	for (waited = 0; waited < duration_ms; waited += POLL_MS) {
		usleep(POLL_MS * 1000);
		vector_for_each(ring, &survey->rings)
			while ((record = ring_next(ring)))
				if (record->header.type == PERF_RECORD_SAMPLE &&
				    record->pid == (u32)pid)
					tally(survey, record);
	}
	return true;
}

/* The module may know the file by its path in another mount namespace. */
static const struct sfu_file_info *info_of(const struct state *state,
					   const struct object *object)
{
	const struct sfu_file_info *info, *newest = NULL;

	vector_for_each(info, &state->files) {
		const char *name = basename(info->name);

		if (info->inode == object->first.inode &&
		    !strncmp(basename(object->name), name, strlen(name)))
			newest = info;
	}
	return newest;
}

static const struct verdict *judge(struct stop *stop, struct target *target,
				   const struct state *state)
{
	struct sfu_rule rule = { .kind = SFU_RULE_NONE };
	const struct object *object;
	struct sfu_code code;
	u64 offset;

	object = target_code(target, stop->address, &code) ? code.owner : NULL;
	stop->file = object ? object->name : "";
	stop->function = target_symbol(target, stop->address, &offset) ?: "";
	stop->info = object ? info_of(state, object) : NULL;
	if (object && code.table)
		sfu_table_find(code.table, SFU_HOST_ARCH,
			       stop->address - code.bias, &rule);
	if (rule.kind == SFU_RULE_OUTERMOST || rule.flags & SFU_RULE_CLONE)
		return NULL;
	if (stop->is_deep)
		return &too_deep;
	/* Shared memory and memfds look like files. */
	if (!object || (!object->image && strstr(object->name, "(deleted)")))
		return &jit_code;
	if (!stop->info || stop->info->state == SFU_STATE_PENDING)
		return &pending;
	if (stop->info->state == SFU_STATE_EVICTED)
		return &evicted;
	if (stop->info->source < SFU_SOURCE_DAEMON &&
	    !(state->status.flags & SFU_STATUS_DAEMON))
		return &no_daemon;
	if (stop->info->state == SFU_STATE_NONE)
		return &unconverted;
	return rule.kind == SFU_RULE_NONE ? &no_rule : &no_caller;
}

static bool is_same_stop(const struct stop *a, const struct stop *b)
{
	return a->verdict == b->verdict && !strcmp(a->file, b->file) &&
	       !strcmp(a->function, b->function);
}

static int by_samples(const void *a, const void *b)
{
	const struct stop *left = a, *right = b;

	return (left->samples < right->samples) -
	       (left->samples > right->samples);
}

/* Leaves the stops that are not roots. Returns how many stacks are whole. */
static u64 judge_all(struct survey *survey, struct target *target,
		     const struct state *state)
{
	struct stop *stop, *same, *kept = survey->stops.items;
	u64 whole = 0;

	vector_for_each(stop, &survey->stops) {
		stop->verdict = judge(stop, target, state);
		same = survey->stops.items;
		while (same < kept && !is_same_stop(same, stop))
			same++;
		if (!stop->verdict)
			whole += stop->samples;
		else if (same < kept)
			same->samples += stop->samples;
		else
			*kept++ = *stop;
	}
	survey->stops.count = kept - survey->stops.items;
	qsort(survey->stops.items, survey->stops.count, sizeof(*stop),
	      by_samples);
	return whole;
}

static struct json_object *describe(const struct stop *stop, u64 samples)
{
	struct json_object *item = json_object_new_object();

	report_percent(item, "percent", stop->samples, samples);
	report_text(item, "file", stop->file);
	report_text(item, "function", stop->function);
	report_address(item, "address", stop->address);
	report_text(item, "reason", stop->verdict->reason);
	report_text(item, "why", stop->verdict->why);
	if (stop->info && *stop->info->reason)
		report_text(item, "detail", stop->info->reason);
	report_text(item, "fix", stop->verdict->fix);
	return item;
}

static bool conclude(const struct arguments *arguments, struct survey *survey,
		     struct target *target)
{
	struct json_object *report;
	struct state state;
	bool done = state_read(&state);
	size_t i;

	if (done) {
		report = json_object_new_object();
		report_number(report, "pid", target->pid);
		report_number(report, "samples", survey->samples);
		report_percent(report, "whole_percent",
			       judge_all(survey, target, &state),
			       survey->samples);
		report_stream_begin(report, "stops", arguments->json);
		for (i = 0; i < sfu_min(survey->stops.count, MAX_STOPS_SHOWN);
		     i++)
			report_stream_item(describe(&survey->stops.items[i],
						    survey->samples),
					   !i, arguments->json);
		report_stream_end(arguments->json);
	}
	state_release(&state);
	return done;
}

static bool explain(const struct arguments *arguments, struct survey *survey,
		    struct live *live)
{
	if (!live_open(live, arguments->pid) ||
	    !take_samples(survey, arguments->pid, arguments->duration_ms))
		return false;
	if (!survey->samples) {
		complain(NULL,
			 "process %d did not run; raise --duration, or try 'sframectl stack'",
			 arguments->pid);
		return false;
	}
	/* Again, for what it has mapped meanwhile. */
	if (live_is_running(live)) {
		target_release(&live->target);
		if (!live_open(live, arguments->pid))
			return false;
	}
	return conclude(arguments, survey, &live->target);
}

static bool run(const struct arguments *arguments)
{
	struct survey survey = { .max_stack = PERF_MAX_STACK_DEPTH };
	int control = control_open();
	struct ring *ring;
	struct live live;
	long max_stack;
	bool done;

	if (control < 0)
		return false;
	close(control);
	if (read_number("/proc/sys/kernel/perf_event_max_stack", &max_stack))
		survey.max_stack = max_stack;
	done = explain(arguments, &survey, &live);
	target_release(&live.target);
	vector_for_each(ring, &survey.rings)
		ring_close(ring);
	free(survey.rings.items);
	free(survey.stops.items);
	return done;
}

const struct command explain_command = {
	.name = "explain",
	.operands = "PID",
	.summary = "Sample a process, and say where its stacks stop and why",
	.min_operands = 1,
	.max_operands = 1,
	.takes_pid = true,
	.options = { { "duration", OPTION_DURATION, "SECONDS", 0,
		       "Sample for this long (default 3)", 0 },
		     JSON_OPTION },
	.run = run,
};
