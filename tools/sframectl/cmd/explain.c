// SPDX-License-Identifier: GPL-2.0-only
/* sframectl explain: ranks programs by the samples whose stacks are cut. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "remedy.h"
#include "sframectl/report/state.h"
#include "walks.h"

#define DEFAULT_DURATION_MS 3000
#define POLL_MS 20
#define MAX_STOPS_SHOWN 10

struct profile {
	struct walks walks;
	VECTOR(struct program *) programs;
	VECTOR(struct stop *) stops;
	u64 samples, lost;
};

static volatile sig_atomic_t interrupted;

static void interrupt(int number)
{
	interrupted = true;
}

static struct program *program_of(struct profile *profile, pid_t pid,
				  const char *name)
{
	struct program **known, *program;

	vector_for_each(known, &profile->programs)
		if (!strcmp((*known)->name, name))
			return *known;
	program = program_create(pid, name);
	vector_add(&profile->programs, program);
	return program;
}

/* Until the time is up, or @child has ended. */
static void read_walks(struct profile *profile, u64 duration_ms, pid_t child)
{
	struct sfu_walk_end walk;
	u64 waited = 0;
	bool has_ended;
	pid_t pid;

	signal(SIGINT, interrupt);
	do {
		usleep(POLL_MS * 1000);
		waited += POLL_MS;
		has_ended = child && waitpid(child, NULL, WNOHANG);
		while ((pid = walks_next(&profile->walks, &walk)))
			if (pid != getpid())
				program_add(program_of(profile, pid,
						       walk.process),
					    pid, &walk);
	} while (!has_ended && !interrupted && waited < duration_ms);
	if (child && !has_ended)
		kill(child, SIGTERM);
}

static int by_samples(const void *a, const void *b)
{
	const struct stop *x = *(void *const *)a, *y = *(void *const *)b;

	return (x->samples < y->samples) - (x->samples > y->samples);
}

static int by_lost(const void *a, const void *b)
{
	const struct program *x = *(void *const *)a, *y = *(void *const *)b;

	if (x->lost != y->lost)
		return x->lost < y->lost ? 1 : -1;
	return (x->samples < y->samples) - (x->samples > y->samples);
}

static void rank(struct profile *profile)
{
	struct program **program;
	struct stop *stop;

	vector_for_each(program, &profile->programs) {
		program_examine(*program);
		profile->samples += (*program)->samples;
		profile->lost += (*program)->lost;
		vector_for_each(stop, &(*program)->stops)
			vector_add(&profile->stops, stop);
	}
	qsort(profile->programs.items, profile->programs.count, sizeof(void *),
	      by_lost);
	if (profile->stops.count)
		qsort(profile->stops.items, profile->stops.count,
		      sizeof(void *), by_samples);
}

static void add_program(struct json_object *item, const struct profile *profile,
			const struct program *program)
{
	struct stop **stop;

	report_text(item, "program", program->name);
	report_number(item, "pid", program->live.target.pid);
	report_number(item, "processes", program->pids.count);
	report_number(item, "samples", program->samples);
	report_number(item, "lost", program->lost);
	report_percent(item, "whole_percent", program->samples - program->lost,
		       program->samples);
	report_percent(item, "guessed_percent", program->guessed,
		       program->samples);
	vector_for_each(stop, &profile->stops) {
		if ((*stop)->program == program) {
			remedy_for_stop(item, *stop, profile->walks.info.flags);
			break;
		}
	}
	remedy_for_program(item, program, profile->walks.info.flags);
}

static void add_stop(struct json_object *item, const struct profile *profile,
		     const struct stop *stop, const struct state *state)
{
	const struct sfu_file_info *info;

	report_percent(item, "percent", stop->samples, profile->samples);
	report_text(item, "program", stop->program->name);
	report_text(item, "file", stop->object ? stop->object->name : "");
	report_text(item, "function", stop->function);
	report_address(item, "address", stop->walk.pc);
	remedy_for_stop(item, stop, profile->walks.info.flags);
	vector_for_each(info, &state->files)
		if (*info->reason && info->inode == stop->walk.inode &&
		    !strcmp(info->name, stop->walk.binary))
			report_text(item, "detail", info->reason);
}

static void print_report(const struct profile *profile, pid_t pid, bool json)
{
	struct json_object *report = json_object_new_object(), *list;
	struct program **program;
	struct state state = {};
	size_t i;

	/* Only root may ask why the module has refused a table. */
	if (control_flags())
		state_read(&state);
	if (pid)
		report_number(report, "pid", pid);
	report_number(report, "samples", profile->samples);
	report_percent(report, "whole_percent",
		       profile->samples - profile->lost, profile->samples);
	list = report_list(report, "programs");
	vector_for_each(program, &profile->programs)
		add_program(report_item(list), profile, *program);
	list = report_list(report, "stops");
	for (i = 0; i < sfu_min(profile->stops.count, MAX_STOPS_SHOWN); i++)
		add_stop(report_item(list), profile, profile->stops.items[i],
			 &state);
	report_print_paragraphs(report, json);
	state_release(&state);
}

static bool explain(const struct arguments *arguments, struct profile *profile)
{
	u64 duration_ms = arguments->has_duration ? arguments->duration_ms :
			  arguments->is_command	  ? U64_MAX :
						    DEFAULT_DURATION_MS;
	struct walks *walks = &profile->walks;
	pid_t child = 0;

	if (!walks_open(walks))
		return false;
	if (arguments->is_command)
		child = walks_add_command(walks, arguments->operands,
					  arguments->json);
	else if (arguments->pid ? !walks_add_tree(walks, arguments->pid) :
				  !walks_add_cgroup(walks, arguments->cgroup))
		return false;
	if (child < 0)
		return false;
	read_walks(profile, duration_ms, child);
	if (!profile->programs.count) {
		log_error(NULL, "it did not run long enough to be sampled; %s",
			  child ? "give it more work" :
				  "raise --duration, or try 'sframectl stack'");
		return false;
	}
	rank(profile);
	print_report(profile, child ?: arguments->pid, arguments->json);
	return true;
}

static bool run(const struct arguments *arguments)
{
	struct profile profile = {};
	bool done = explain(arguments, &profile);
	struct program **program;

	walks_close(&profile.walks);
	vector_for_each(program, &profile.programs)
		program_free(*program);
	free(profile.programs.items);
	free(profile.stops.items);
	return done;
}

static const char *check_usage(const struct arguments *arguments)
{
	int given = !!arguments->nr_operands + !!arguments->cgroup +
		    arguments->all;

	return given == 1 ? NULL :
			    "expected PID, -- COMMAND, --cgroup DIR or --all";
}

const struct command explain_command = {
	.name = "explain",
	.operands = "PID\n-- COMMAND...\n--cgroup DIR\n--all",
	.summary = "Sample programs, and say where their stacks stop and why",
	.max_operands = 1,
	.takes_pid = true,
	.takes_command = true,
	.options = { { "all", OPTION_ALL, NULL, 0, "Sample the whole machine",
		       0 },
		     { "cgroup", OPTION_CGROUP, "DIR", 0,
		       "Sample this cgroup and those below it", 0 },
		     { "duration", OPTION_DURATION, "SECONDS", 0,
		       "Sample for this long (3, or until the command ends)",
		       0 },
		     JSON_OPTION },
	.check_usage = check_usage,
	.run = run,
};
