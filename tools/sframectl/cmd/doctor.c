// SPDX-License-Identifier: GPL-2.0-only
/*
 * sframectl doctor: checks the kernel, the module, the daemon and one sample.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "command.h"
#include "self_test.h"
#include "sframectl/report/report.h"
#include "sframectl/report/state.h"

#define MODULE "/sys/module/" SFU_CONTROL_NAME
#define SYSCTL "/proc/sys/kernel/"
#define SYNC_TIMEOUT_MS 15000
#define USUAL_MAX_STACK 127

enum level { OK, NOTE, PROBLEM };

struct doctor {
	struct json_object *checks;
	struct utsname kernel;
	bool loaded, healthy;
};

/* Adds a check's result to the report. Returns false if it is a problem. */
static bool add_result(struct doctor *doctor, const char *check,
		       enum level level, const char *finding,
		       const char *advice)
{
	static const char *const levels[] = { "ok", "note", "problem" };
	struct json_object *item = report_item(doctor->checks);

	report_text(item, "check", check);
	report_text(item, "result", levels[level]);
	report_text(item, "finding", finding);
	report_text(item, "advice", advice);
	if (level == PROBLEM) {
		log_error(check, "%s; %s", finding, advice);
		doctor->healthy = false;
	}
	return level != PROBLEM;
}

static bool setting_is(const char *path, long wanted)
{
	long value;

	return read_number(path, &value) && value == wanted;
}

static bool starts_with(const char *path, const char *text)
{
	char start[16] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool match = read(fd, start, sizeof(start) - 1) > 0 &&
		     !strncmp(start, text, strlen(text));

	close(fd);
	return match;
}

static bool check_kernel(struct doctor *doctor)
{
	static const char *const needs[][2] = {
		{ "/proc/modules", "it cannot load modules" },
		{ SYSCTL "perf_event_paranoid", "it lacks CONFIG_PERF_EVENTS" },
		{ SYSCTL "ftrace_enabled", "it lacks CONFIG_DYNAMIC_FTRACE" },
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(needs); i++)
		if (access(needs[i][0], F_OK))
			return add_result(
				doctor, "kernel", PROBLEM, needs[i][1],
				"boot a distribution's kernel, 6.1 or later");
	if (!doctor->loaded && setting_is(SYSCTL "ftrace_enabled", 0))
		return add_result(doctor, "kernel", PROBLEM,
				  "ftrace is switched off",
				  "run 'sysctl kernel.ftrace_enabled=1'");
	if (!doctor->loaded && setting_is(SYSCTL "modules_disabled", 1))
		return add_result(doctor, "kernel", PROBLEM,
				  "kernel.modules_disabled is set",
				  "have the module loaded at boot, and reboot");
	return add_result(doctor, "kernel", OK, doctor->kernel.release, "");
}

static bool is_installed(const char *release)
{
	char *pattern = format_text("/lib/modules/%s/{*,*/*}/" SFU_CONTROL_NAME
				    ".ko*",
				    release);
	glob_t matches;
	bool found = !glob(pattern, GLOB_BRACE, NULL, &matches);

	globfree(&matches);
	free(pattern);
	return found;
}

static bool check_module(struct doctor *doctor)
{
	const char *lockdown = "/sys/kernel/security/lockdown";

	if (doctor->loaded)
		return add_result(doctor, "module", OK, "loaded", "");
	if (!is_installed(doctor->kernel.release))
		return add_result(
			doctor, "module", PROBLEM,
			"not loaded, nor installed for this kernel",
			"install the kernel's headers and sframe-unwind-dkms, or run 'make install'");
	if (starts_with("/sys/module/module/parameters/sig_enforce", "Y") ||
	    starts_with(lockdown, "none "))
		return add_result(
			doctor, "module", PROBLEM,
			"not loaded, and this kernel takes only signed modules",
			"enrol the key with 'mokutil --import /var/lib/dkms/mok.pub', reboot, and run 'modprobe sframe_unwind'");
	return add_result(
		doctor, "module", PROBLEM, "not loaded",
		"run 'modprobe sframe_unwind'; if that fails, dmesg says why");
}

static void check_sysctls(struct doctor *doctor)
{
	long value;

	if (read_number(SYSCTL "perf_event_paranoid", &value))
		add_result(
			doctor, "perf_event_paranoid", value > 2 ? NOTE : OK,
			value > 2 ? "only root may profile" :
				    "users may profile their own programs",
			value > 2 ?
				"for others, run 'sysctl kernel.perf_event_paranoid=2'" :
				"");
	if (!read_number(SYSCTL "perf_event_max_stack", &value))
		return;
	if (value < USUAL_MAX_STACK)
		add_result(doctor, "perf_event_max_stack", NOTE,
			   "lower than usual, which cuts stacks",
			   "run 'sysctl kernel.perf_event_max_stack=127'");
	else
		add_result(doctor, "perf_event_max_stack", OK,
			   "127 frames or more", "");
}

static int check_device(struct doctor *doctor)
{
	int fd = open(SFU_CONTROL_PATH, O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	add_result(doctor, "device", PROBLEM, strerror(errno),
		   errno == ENOENT ? "run this outside the container" :
				     "run this as root");
	return -1;
}

static void check_state(struct doctor *doctor, const struct state *state,
			int control)
{
	const u32 timeout_ms = SYNC_TIMEOUT_MS;
	const struct feature *feature;

	if (!(state->status.flags & SFU_STATUS_DAEMON))
		add_result(doctor, "daemon", PROBLEM, "sframed is not running",
			   START_DAEMON);
	else if (ioctl(control, SFU_IOC_SYNC, &timeout_ms))
		add_result(doctor, "daemon", NOTE, "tables are still pending",
			   "see 'sframectl tables', and sframed's log");
	else
		add_result(doctor, "daemon", OK, "attached", "");
	if (!state_counter(state, "table_budget_bytes"))
		add_result(doctor, "budget", PROBLEM, "no memory for tables",
			   "write -1 to " MODULE "/parameters/table_budget_mb");
	else if (state_counter(state, "end_table_evicted"))
		add_result(doctor, "budget", NOTE,
			   "stacks were cut for want of memory",
			   "raise " MODULE "/parameters/table_budget_mb");
	else
		add_result(doctor, "budget", OK, "sufficient", "");
	for (feature = features; feature->name; feature++)
		if (state->status.lost_features & feature->flag)
			add_result(doctor, feature->name, NOTE,
				   "this feature is lost", "dmesg says why");
}

static void check_sample(struct doctor *doctor, int control)
{
	const u32 timeout_ms = SYNC_TIMEOUT_MS;
	enum self_test_result result;
	struct error_message message;

	result = self_test_run(&message);
	/* The module may be set not to wait for tables, so sync and retry. */
	if (result == SELF_TEST_CUT &&
	    !ioctl(control, SFU_IOC_SYNC, &timeout_ms))
		result = self_test_run(&message);
	if (result == SELF_TEST_REFUSED)
		add_result(
			doctor, "sample", PROBLEM, message.text,
			"perf_event_open() fails: check seccomp, SELinux and lockdown");
	else if (result == SELF_TEST_CUT)
		add_result(
			doctor, "sample", PROBLEM, "a known stack came out cut",
			"mend the notes above; 'sframectl status' has the reasons");
	else
		add_result(doctor, "sample", OK, "a known stack came out whole",
			   "");
}

static void check_running(struct doctor *doctor)
{
	int control = check_device(doctor);
	struct state state;

	if (control < 0)
		return;
	if (state_read(&state))
		check_state(doctor, &state, control);
	else
		doctor->healthy = false;
	if (doctor->healthy)
		check_sample(doctor, control);
	state_release(&state);
	close(control);
}

static bool run(const struct arguments *arguments)
{
	struct json_object *report = json_object_new_object();
	struct doctor doctor = { .checks = report_list(report, "checks"),
				 .loaded = !access(MODULE, F_OK),
				 .healthy = true };

	uname(&doctor.kernel);
	check_kernel(&doctor);
	check_sysctls(&doctor);
	if (check_module(&doctor))
		check_running(&doctor);
	report_flag(report, "works", doctor.healthy);
	report_print(report, arguments->json);
	return doctor.healthy;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Check that it all works, or say what to do",
	.options = { JSON_OPTION },
	.run = run,
};
