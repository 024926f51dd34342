// SPDX-License-Identifier: GPL-2.0-only
/* The commands that ask the module how it is doing: status, sync and tables. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "sframectl/report/prometheus.h"
#include "sframectl/report/report.h"

#define MAX_FILES_SHOWN 10

static void add_features(struct json_object *report,
			 const struct sfu_status *status)
{
	struct json_object *section = report_section(report, "features");
	const struct feature *feature;

	for (feature = features; feature->name; feature++)
		report_text(section, feature->name,
			    status->features & feature->flag ?
				    "on" :
			    status->lost_features & feature->flag ?
				    "lost (see the kernel log)" :
				    "not in this kernel");
}

static void add_shares(struct json_object *report, const struct state *state)
{
	u64 walks = state_counter(state, "walks");
	u64 whole = state_counter(state, "end_root") +
		    state_counter(state, "held_whole");
	u64 guessed = state_counter(state, "whole_guessed") +
		      state_counter(state, "held_whole_guessed");

	/* The module goes on counting while it reads its counters. */
	guessed = sfu_min(guessed, whole);
	report_percent(report, "whole_percent", whole, walks);
	report_percent(report, "whole_exact_percent", whole - guessed, walks);
	report_percent(report, "whole_guessed_percent", guessed, walks);
}

static void add_memory(struct json_object *report, const struct state *state)
{
	struct json_object *section = report_section(report, "memory");
	u64 budget = state_counter(state, "table_budget_bytes");
	u64 used = state_counter(state, "table_bytes");

	report_number(section, "used_bytes", used);
	report_number(section, "budget_bytes", budget);
	report_percent(section, "used_percent", used, budget);
}

static void add_counters(struct json_object *report, const struct state *state)
{
	struct json_object *ends = report_section(report, "ends");
	struct json_object *others = report_section(report, "counters");
	u32 i;

	for (i = 0; i < state->status.nr_counters; i++) {
		const struct sfu_counter *counter = &state->counters[i];
		const char *end = counter_end(counter);

		report_number(end ? ends : others, end ?: counter->name,
			      counter->value);
	}
}

static void print_status(const struct state *state, size_t nr_cut, bool json)
{
	struct json_object *report = json_object_new_object(), *list, *item;
	const struct sfu_status *status = &state->status;
	size_t i;

	report_number(report, "abi_version", status->abi_version);
	report_flag(report, "tracking", status->flags & SFU_STATUS_TRACKING);
	report_flag(report, "daemon", status->flags & SFU_STATUS_DAEMON);
	report_flag(report, "names", status->flags & SFU_STATUS_NAMES);
	add_shares(report, state);
	add_features(report, status);
	add_memory(report, state);
	list = report_list(report, "cut_in");
	for (i = 0; i < nr_cut; i++) {
		item = report_item(list);
		report_number(item, "stacks", state->files.items[i].cut_stacks);
		report_text(item, "file", state->files.items[i].name);
	}
	add_counters(report, state);
	report_print(report, json);
	if (!json && !(status->flags & SFU_STATUS_DAEMON))
		log_error(
			NULL,
			"sframed is not running, so most files have no table; " START_DAEMON);
}

static bool run_status(const struct arguments *arguments)
{
	struct state state;
	bool done = state_read(&state);
	size_t nr_cut = sfu_min(state_rank_by_cuts(&state), MAX_FILES_SHOWN);

	if (done && arguments->prometheus)
		prometheus_print(&state, nr_cut);
	else if (done)
		print_status(&state, nr_cut, arguments->json);
	state_release(&state);
	return done;
}

static const char *check_format(const struct arguments *arguments)
{
	return arguments->json && arguments->prometheus ?
		       "choose one of --json and --prometheus" :
		       NULL;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show how many stacks are whole, and why the rest are not",
	.options = { { "prometheus", OPTION_PROMETHEUS, NULL, 0,
		       "Report in Prometheus's text format", 0 },
		     JSON_OPTION },
	.check_usage = check_format,
	.run = run_status,
};

static bool run_sync(const struct arguments *arguments)
{
	int fd = control_open();
	bool done;

	if (fd < 0)
		return false;
	done = !ioctl(fd, SFU_IOC_SYNC, &arguments->timeout_ms);
	if (!done && errno == ENOTCONN)
		log_error(NULL,
			  "timed out: sframed is not running; " START_DAEMON);
	else if (!done && errno == ETIMEDOUT)
		log_error(
			NULL,
			"timed out: tables are pending; see 'sframectl tables'");
	else if (!done)
		log_error(SFU_CONTROL_PATH, "%s", strerror(errno));
	close(fd);
	return done;
}

const struct command sync_command = {
	.name = "sync",
	.summary = "Wait until sframed is attached and no table is pending",
	.options = { { "timeout", OPTION_TIMEOUT, "SECONDS", 0,
		       "Fail after this long (default 60)", 0 } },
	.run = run_sync,
};

static const char *name_of(const char *const names[4], u32 number)
{
	return number < 4 ? names[number] : "unknown";
}

static void add_file(struct json_object *item, const struct sfu_file_info *info)
{
	static const char *const states[] = { "none", "pending", "resident",
					      "evicted" };
	static const char *const sources[] = { "none", "native", "sframed",
					       "loaded" };

	report_text(item, "state", name_of(states, info->state));
	report_text(item, "source", name_of(sources, info->source));
	report_number(item, "rows", info->rows);
	report_number(item, "bytes", info->table_bytes);
	report_percent(item, "covered_percent", info->covered_bytes,
		       info->code_bytes);
	report_number(item, "cut_stacks", info->cut_stacks);
	report_text(item, "file", info->name);
	report_text(item, "reason", info->reason);
}

static bool run_tables(const struct arguments *arguments)
{
	struct json_object *report, *list;
	struct sfu_file_info *info;
	struct state state;
	bool done = state_read(&state);

	if (done) {
		report = json_object_new_object();
		list = report_list(report, "tables");
		vector_for_each(info, &state.files)
			add_file(report_item(list), info);
		report_print(report, arguments->json);
	}
	state_release(&state);
	return done;
}

const struct command tables_command = {
	.name = "tables",
	.summary = "List the files that the module knows, and their tables",
	.options = { JSON_OPTION },
	.run = run_tables,
};
