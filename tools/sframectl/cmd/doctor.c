// SPDX-License-Identifier: GPL-2.0-only
/*
 * sframectl doctor: checks the kernel, the module, the daemon and some samples.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "command.h"
#include "daemon_test.h"
#include "hook_test.h"
#include "kernel_file.h"
#include "self_test.h"
#include "sframectl/report/report.h"
#include "sframectl/report/state.h"

#define MODULE "/sys/module/" SFU_CONTROL_NAME
#define SYSCTL "/proc/sys/kernel/"
#define DKMS_KEY "/var/lib/dkms/mok.pub"
#define UBUNTU_KEY "/var/lib/shim-signed/mok/MOK.der"
#define ENROL(key)                                  \
	"enrol the key with 'mokutil --import " key \
	"', reboot, and run 'modprobe sframe_unwind'"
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
				"boot a distribution's kernel, 5.10 or later");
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
	if (file_has_line("/sys/module/module/parameters/sig_enforce", "Y") ||
	    file_has_line(lockdown, "none "))
		return add_result(
			doctor, "module", PROBLEM,
			"not loaded, and this kernel takes only signed modules",
			access(UBUNTU_KEY, F_OK) ? ENROL(DKMS_KEY) :
						   ENROL(UBUNTU_KEY));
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

static void check_daemon(struct doctor *doctor, const struct state *state,
			 const struct daemon_test *daemon)
{
	char *advice = format_text("run 'kill -CONT %d'", daemon->pid);

	if (!(state->status.flags & SFU_STATUS_DAEMON))
		add_result(doctor, "daemon", PROBLEM, "sframed is not running",
			   START_DAEMON);
	else if (daemon->stopped)
		add_result(doctor, "daemon", PROBLEM,
			   "sframed is stopped by a signal or a debugger",
			   advice);
	else if (daemon->frozen)
		add_result(doctor, "daemon", PROBLEM,
			   "sframed is in a frozen cgroup",
			   "run 'systemctl thaw sframed'");
	else
		add_result(doctor, "daemon", OK, "attached", "");
	free(advice);
}

static void check_cache(struct doctor *doctor, const struct daemon_test *daemon)
{
	static const struct {
		enum level level;
		const char *finding, *advice;
	} results[] = {
		[CACHE_USABLE] = { OK, "has room", "" },
		[CACHE_MISSING] = { NOTE, "does not exist, so no table is kept",
				    "see sframed's options and its log" },
		[CACHE_READ_ONLY] = { NOTE, "is read-only, so no table is kept",
				      "give sframed another --cache" },
		[CACHE_FULL] = { PROBLEM,
				 "is on a full disk, so no table is kept",
				 "free some space there" },
	};
	char *name = printable(daemon->cache);
	char *finding = format_text("%s %s", name,
				    results[daemon->cache_state].finding);

	add_result(doctor, "cache", results[daemon->cache_state].level, finding,
		   results[daemon->cache_state].advice);
	free(finding);
	free(name);
}

static void check_state(struct doctor *doctor, const struct state *state)
{
	const struct feature *feature;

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

static void refused(struct doctor *doctor)
{
	add_result(
		doctor, "sample", PROBLEM, strerror(errno),
		"perf_event_open() fails: check seccomp, SELinux and lockdown");
}

/* A few may be cut: an NMI can come while the stack cannot be read. */
static bool came_out_whole(const struct self_test *test)
{
	return test->nr_whole && test->nr_whole * 10 >= test->nr_samples * 9;
}

static bool check_sample(struct doctor *doctor, struct self_test *test)
{
	bool sampled;

	self_test_use_default(test);
	sampled = self_test_run(test) && test->nr_samples;
	if (!sampled && test->attr.type == PERF_TYPE_HARDWARE) {
		add_result(doctor, test->event, NOTE,
			   "this event opens, but gives no samples",
			   "profile with 'perf record -e cpu-clock'");
		self_test_use_timer(test);
		sampled = self_test_run(test);
	}
	if (!sampled) {
		refused(doctor);
		return false;
	}
	add_result(doctor, "event", OK, test->event, "");
	if (came_out_whole(test))
		return add_result(doctor, "sample", OK,
				  "a known stack came out whole", "");
	return add_result(
		doctor, "sample", PROBLEM, "a known stack came out cut",
		"mend the notes above; 'sframectl status' has the reasons");
}

static void check_deferral(struct doctor *doctor, struct self_test *test)
{
	static const char cut[] = "a stack with a missing page came out cut";

	test->cold = true;
	if (!self_test_run(test))
		refused(doctor);
	else if (came_out_whole(test))
		add_result(doctor, "deferred sample", OK,
			   "a stack with a missing page came out whole", "");
	else if (setting_is(MODULE "/parameters/defer_ms", 0))
		add_result(doctor, "deferred sample", NOTE, cut,
			   "raise " MODULE "/parameters/defer_ms");
	else
		add_result(doctor, "deferred sample", PROBLEM, cut,
			   "'sframectl status' has the reasons");
}

static void check_hooks(struct doctor *doctor)
{
	struct hook_test test;
	char *finding;

	hook_test_run(&test);
	finding = test.silent ? format_text("%s never fired", test.silent) :
				format_text("all %u fired", test.nr_fired);
	if (test.silent)
		add_result(
			doctor, "hooks", PROBLEM, finding,
			"this kernel may have inlined that; unload the module, and report it");
	else if (!test.nr_fired)
		add_result(doctor, "hooks", NOTE,
			   "this module does not list them",
			   "load the module that came with this sframectl");
	else
		add_result(doctor, "hooks", OK, finding, "");
	if (test.ftrace_untried)
		add_result(doctor, "hooks", NOTE,
			   "the one for ftrace's stacks was not tried",
			   "that needs tracefs, at /sys/kernel/tracing");
	free(finding);
	free(test.silent);
}

static void check_in_use(struct doctor *doctor, const struct state *state,
			 int control)
{
	struct perf_event_attr attr = ring_software_event(PERF_COUNT_SW_DUMMY);
	const u32 timeout_ms = SYNC_TIMEOUT_MS;
	struct self_test test = { 0 };
	struct ring profiler;

	/* While this is open, the hooks are on and this process is tracked. */
	if (!ring_open(&profiler, attr, 0, -1, getpagesize())) {
		refused(doctor);
		return;
	}
	if (ioctl(control, SFU_IOC_SYNC, &timeout_ms))
		add_result(doctor, "tables", NOTE, "tables are still pending",
			   "see 'sframectl tables', and sframed's log");
	if (check_sample(doctor, &test) &&
	    state->status.features & SFU_FEATURE_DEFERRAL)
		check_deferral(doctor, &test);
	check_hooks(doctor);
	ring_close(&profiler);
}

static void check_running(struct doctor *doctor)
{
	int control = check_device(doctor);
	struct daemon_test daemon;
	struct state state;
	bool daemon_found;

	if (control < 0)
		return;
	daemon_found = daemon_test_run(&daemon);
	if (state_read(&state)) {
		check_daemon(doctor, &state, &daemon);
		check_state(doctor, &state);
	} else {
		doctor->healthy = false;
	}
	if (doctor->healthy)
		check_in_use(doctor, &state, control);
	if (daemon_found)
		check_cache(doctor, &daemon);
	free(daemon.cache);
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
