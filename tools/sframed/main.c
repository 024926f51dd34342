// SPDX-License-Identifier: GPL-2.0-only
/* sframed: parses the options, attaches to the module, and starts serving. */
#include <argp.h>
#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job.h"
#include "names.h"
#include "prepared.h"
#include "sandbox.h"
#include "server.h"

#define EXIT_USAGE 2
#define MAX_DEFAULT_JOBS 8

enum {
	OPTION_CACHE = 256,
	OPTION_CACHE_MB,
	OPTION_TABLES,
	OPTION_TIMEOUT,
	OPTION_NAMES
};

const char *argp_program_version = "sframed " SFU_VERSION;

static const struct argp_option options[] = {
	{ "cache", OPTION_CACHE, "DIR", 0,
	  "Keep tables here (" DEFAULT_CACHE ")", 0 },
	{ "cache-mb", OPTION_CACHE_MB, "N", 0,
	  "Keep at most N MiB (256; 0 for none)", 0 },
	{ "tables", OPTION_TABLES, "DIR", 0,
	  "Look for prepared tables only here", 0 },
	{ "jobs", 'j', "N", 0, "Run at most N workers (the CPUs, from 2 to 8)",
	  0 },
	{ "timeout", OPTION_TIMEOUT, "SECONDS", 0,
	  "Give up on a file after this long (120)", 0 },
	{ "names", OPTION_NAMES, NULL, 0,
	  "Name Java and Python functions, in /tmp/perf-PID.map", 0 },
	{ "verbose", 'v', NULL, 0, "Log the outcome for each file", 0 },
	{ NULL },
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct server_options *settings = state->input;

	if (key == OPTION_CACHE)
		settings->cache = value;
	else if (key == OPTION_CACHE_MB)
		settings->cache_mb =
			parse_number(state, "--cache-mb", value, 0, 1 << 20);
	else if (key == OPTION_TABLES)
		prepared_use(value);
	else if (key == 'j')
		settings->jobs =
			parse_number(state, "--jobs", value, 1, MAX_JOBS);
	else if (key == OPTION_TIMEOUT)
		settings->timeout_s =
			parse_number(state, "--timeout", value, 1, 300);
	else if (key == OPTION_NAMES)
		settings->names = true;
	else if (key == 'v')
		settings->verbose = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static int attach(void)
{
	const u32 version = SFU_ABI_VERSION;
	int control = control_open();

	if (control < 0 || !ioctl(control, SFU_IOC_ATTACH, &version))
		return control;
	log_error(NULL, "%s",
		  errno == EBUSY ?
			  "another sframed is running" :
		  errno == EPROTO ?
			  "the module is older than sframed; update it" :
			  strerror(errno));
	return -1;
}

int main(int argc, char **argv)
{
	static const struct argp parser = {
		.options = options,
		.parser = parse_option,
		.doc = "Make unwind tables for the files that sframe_unwind.ko asks about",
	};
	u64 cpus = sfu_max(sysconf(_SC_NPROCESSORS_ONLN), 2);
	struct server_options settings = {
		.jobs = sfu_min(cpus, MAX_DEFAULT_JOBS),
		.timeout_s = 120,
		.cache = DEFAULT_CACHE,
		.cache_mb = 256,
	};
	struct error_message message;
	int control;

	argp_err_exit_status = EXIT_USAGE;
	argp_parse(&parser, argc, argv, 0, NULL, &settings);
	occupy_standard_streams();
	/* Libraries set themselves up here, where no sandbox is in their way. */
	elf_version(EV_CURRENT);
	if (sodium_init() < 0) {
		log_error(NULL, "libsodium cannot be initialised");
		return EXIT_FAILURE;
	}
	if (!sandbox_prepare(&message)) {
		log_error(NULL, "%s", message.text);
		return EXIT_FAILURE;
	}
	control = attach();
	if (control < 0 || (settings.names && !names_start(control)))
		return EXIT_FAILURE;
	return serve(control, &settings) ? EXIT_SUCCESS : EXIT_FAILURE;
}
