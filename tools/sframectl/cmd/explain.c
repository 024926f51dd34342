// SPDX-License-Identifier: GPL-2.0-only
/*
 * sframectl explain: samples a process as perf would. A sample does not say why
 * its walk ended, so the reason is inferred from its last frame: from the
 * module's state for that file, and from the file's rule at that address.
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

struct diagnosis {
	const char *reason, *why, *fix;
};

static const struct diagnosis too_deep = {
	"depth",
	"the stack is deeper than the kernel's limit",
	"with no profiler running, raise the sysctl kernel.perf_event_max_stack",
};

static const struct diagnosis jit_code = {
	"unknown_code",
	"code outside any file, with no frame pointer to follow",
	"have the JIT keep frame pointers, or register its code: sfu_jit_create(3)",
};

static const struct diagnosis no_daemon = {
	"no_table",
	"the file has no table, since sframed is not running",
	START_DAEMON,
};

static const struct diagnosis unconverted = {
	"no_table",
	"no table could be made for the file",
	"install its debug file, or rebuild it with -fasynchronous-unwind-tables",
};

static const struct diagnosis pending = {
	"table_pending",
	"the file's table has not come yet",
	"run 'sframectl sync', and see sframed's log if that fails",
};

static const struct diagnosis evicted = {
	"table_evicted",
	"the file's table does not fit in the budget",
	"raise /sys/module/sframe_unwind/parameters/table_budget_mb",
};

static const struct diagnosis no_rule = {
	"no_rule",
	"the file has no unwind information for this address",
	"install its debug file, or add CFI directives if this is assembly",
};

static const struct diagnosis no_caller = {
	"no_caller",
	"the function's rule led to no readable return address",
	"nothing if a fiber starts here; else raise the parameter defer_ms, or mend its CFI",
};

/* Samples that end at one address. Later merged by function. */
struct stop {
	u64 address, samples;
	bool is_deep;
	const struct diagnosis *diagnosis; /* NULL if the stacks are whole */
	const struct sfu_file_info *info;
	const char *file, *function;
};

struct profile {
	VECTOR(struct ring) rings;
	VECTOR(struct stop) stops;
	u64 max_stack, samples;
};

static void count_sample(struct profile *profile,
			 const struct ring_record *record)
{
	struct stop *stop, last = { .samples = 1 };
	u64 i, nr_frames = 0;

	for (i = 0; i < record->nr; i++)
		if (record->ips[i] < (u64)PERF_CONTEXT_MAX)
			last.address = record->ips[i] - !!nr_frames++;
	if (!nr_frames)
		return;
	last.is_deep = nr_frames >= profile->max_stack;
	profile->samples++;
	vector_for_each(stop, &profile->stops) {
		if (stop->address == last.address &&
		    stop->is_deep == last.is_deep) {
			stop->samples++;
			return;
		}
	}
	vector_add(&profile->stops, last);
}

/* Uses one event per CPU, so that threads started later are covered too. */
static bool take_samples(struct profile *profile, pid_t pid,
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
			vector_add(&profile->rings, opened);
		} else if (errno != ENODEV) {
			log_error(NULL,
				  "cannot sample: %s; run 'sframectl doctor'",
				  strerror(errno));
			return false;
		}
	}
	for (waited = 0; waited < duration_ms; waited += POLL_MS) {
		usleep(POLL_MS * 1000);
		vector_for_each(ring, &profile->rings)
			while ((record = ring_next(ring)))
				if (record->header.type == PERF_RECORD_SAMPLE &&
				    record->pid == (u32)pid)
					count_sample(profile, record);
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

static const struct diagnosis *diagnose(struct stop *stop,
					struct target *target,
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
	return a->diagnosis == b->diagnosis && !strcmp(a->file, b->file) &&
	       !strcmp(a->function, b->function);
}

static int by_samples(const void *a, const void *b)
{
	const struct stop *left = a, *right = b;

	return (left->samples < right->samples) -
	       (left->samples > right->samples);
}

/*
 * Diagnoses each stop, and keeps those of cut stacks, merged by function.
 * Returns how many stacks are whole.
 */
static u64 diagnose_all(struct profile *profile, struct target *target,
			const struct state *state)
{
	struct stop *stop, *same, *kept = profile->stops.items;
	u64 whole = 0;

	vector_for_each(stop, &profile->stops) {
		stop->diagnosis = diagnose(stop, target, state);
		same = profile->stops.items;
		while (same < kept && !is_same_stop(same, stop))
			same++;
		if (!stop->diagnosis)
			whole += stop->samples;
		else if (same < kept)
			same->samples += stop->samples;
		else
			*kept++ = *stop;
	}
	profile->stops.count = kept - profile->stops.items;
	qsort(profile->stops.items, profile->stops.count, sizeof(*stop),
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
	report_text(item, "reason", stop->diagnosis->reason);
	report_text(item, "why", stop->diagnosis->why);
	if (stop->info && *stop->info->reason)
		report_text(item, "detail", stop->info->reason);
	report_text(item, "fix", stop->diagnosis->fix);
	return item;
}

static bool print_report(const struct arguments *arguments,
			 struct profile *profile, struct target *target)
{
	struct json_object *report;
	struct state state;
	bool done = state_read(&state);
	size_t i;

	if (done) {
		report = json_object_new_object();
		report_number(report, "pid", target->pid);
		report_number(report, "samples", profile->samples);
		report_percent(report, "whole_percent",
			       diagnose_all(profile, target, &state),
			       profile->samples);
		report_stream_begin(report, "stops", arguments->json);
		for (i = 0; i < sfu_min(profile->stops.count, MAX_STOPS_SHOWN);
		     i++)
			report_stream_item(describe(&profile->stops.items[i],
						    profile->samples),
					   !i, arguments->json);
		report_stream_end(arguments->json);
	}
	state_release(&state);
	return done;
}

static bool explain(const struct arguments *arguments, struct profile *profile,
		    struct live *live)
{
	if (!live_open(live, arguments->pid) ||
	    !take_samples(profile, arguments->pid, arguments->duration_ms))
		return false;
	if (!profile->samples) {
		log_error(
			NULL,
			"process %d did not run; raise --duration, or try 'sframectl stack'",
			arguments->pid);
		return false;
	}
	/* Read the mappings again, since the process may have added some. */
	if (live_is_running(live)) {
		target_release(&live->target);
		if (!live_open(live, arguments->pid))
			return false;
	}
	return print_report(arguments, profile, &live->target);
}

static bool run(const struct arguments *arguments)
{
	struct profile profile = { .max_stack = PERF_MAX_STACK_DEPTH };
	int control = control_open();
	struct ring *ring;
	struct live live;
	long max_stack;
	bool done;

	if (control < 0)
		return false;
	close(control);
	if (read_number("/proc/sys/kernel/perf_event_max_stack", &max_stack))
		profile.max_stack = max_stack;
	done = explain(arguments, &profile, &live);
	target_release(&live.target);
	vector_for_each(ring, &profile.rings)
		ring_close(ring);
	free(profile.rings.items);
	free(profile.stops.items);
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
