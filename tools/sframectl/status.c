// SPDX-License-Identifier: GPL-2.0-only
/* The commands that ask the module how it is doing: status, sync and tables. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "lib/control.h"
#include "report.h"

#define MAX_COUNTERS 256
#define END_PREFIX "end_"

static bool finish(int fd, bool done)
{
	if (!done)
		complain(SFU_CONTROL_PATH, "%s", strerror(errno));
	close(fd);
	return done;
}

static void add_features(struct json_object *report,
			 const struct sfu_status *status)
{
	static const struct {
		u32 flag;
		const char *name;
	} features[] = {
		{ SFU_FEATURE_DEFERRAL, "deferral" },
		{ SFU_FEATURE_FTRACE_STACKS, "ftrace_stacks" },
		{ SFU_FEATURE_PERF_DEFER, "perf_defer" },
	};
	struct json_object *section = report_section(report, "features");
	size_t i;

	for (i = 0; i < ARRAY_SIZE(features); i++)
		report_text(section, features[i].name,
			    status->features & features[i].flag ?
				    "on" :
			    status->lost_features & features[i].flag ?
				    "lost (see the kernel log)" :
				    "not in this kernel");
}

static u64 counter_value(const struct sfu_counter *counters, u32 count,
			 const char *name)
{
	for (; count--; counters++)
		if (!strcmp(counters->name, name))
			return counters->value;
	return 0;
}

static bool run_status(const struct arguments *arguments)
{
	static struct sfu_counter counters[MAX_COUNTERS];
	struct sfu_status status = { .counters = (uintptr_t)counters,
				     .nr_counters = MAX_COUNTERS };
	struct json_object *report, *ends, *others;
	int fd = control_open();
	u32 i, count;

	if (fd < 0 || !finish(fd, !ioctl(fd, SFU_IOC_STATUS, &status)))
		return false;
	count = sfu_min(status.nr_counters, MAX_COUNTERS);
	report = json_object_new_object();
	report_number(report, "abi_version", status.abi_version);
	report_flag(report, "tracking", status.flags & SFU_STATUS_TRACKING);
	report_flag(report, "daemon", status.flags & SFU_STATUS_DAEMON);
	report_percent(report, "whole_percent",
		       counter_value(counters, count, "end_root") +
			       counter_value(counters, count, "held_whole"),
		       counter_value(counters, count, "walks"));
	add_features(report, &status);
	ends = report_section(report, "ends");
	others = report_section(report, "counters");
	for (i = 0; i < count; i++) {
		const char *name = counters[i].name;

		if (!strncmp(name, END_PREFIX, strlen(END_PREFIX)))
			report_number(ends, name + strlen(END_PREFIX),
				      counters[i].value);
		else
			report_number(others, name, counters[i].value);
	}
	report_print(report, arguments->json);
	return true;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show the module's state and counters",
	.options = { JSON_OPTION },
	.run = run_status,
};

static bool run_sync(const struct arguments *arguments)
{
	int fd = control_open();
	bool done;

	if (fd < 0)
		return false;
	done = !ioctl(fd, SFU_IOC_SYNC, &arguments->timeout_ms);
	if (done || (errno != ENOTCONN && errno != ETIMEDOUT))
		return finish(fd, done);
	complain(NULL,
		 errno == ENOTCONN ?
			 "timed out: sframed is not running; start it" :
			 "timed out: tables are pending; see 'sframectl tables'");
	close(fd);
	return false;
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
	report_text(item, "file", info->name);
	report_text(item, "reason", info->reason);
}

static bool run_tables(const struct arguments *arguments)
{
	struct sfu_file_info info = { .cursor = 0 };
	struct json_object *report, *list;
	int fd = control_open();

	if (fd < 0)
		return false;
	report = json_object_new_object();
	list = report_list(report, "tables");
	while (!ioctl(fd, SFU_IOC_NEXT_FILE, &info))
		add_file(report_item(list), &info);
	if (!finish(fd, errno == ENOENT)) {
		json_object_put(report);
		return false;
	}
	report_print(report, arguments->json);
	return true;
}

const struct command tables_command = {
	.name = "tables",
	.summary = "List the files that the module knows, and their tables",
	.options = { JSON_OPTION },
	.run = run_tables,
};
