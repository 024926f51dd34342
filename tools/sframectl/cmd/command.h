/* SPDX-License-Identifier: GPL-2.0-only */
/* What a command of sframectl provides, and the arguments that it is given. */
#ifndef _CMD_COMMAND_H
#define _CMD_COMMAND_H

#include <argp.h>

#include "elf/image.h"
#include "sframe/encoder.h"

enum option_key {
	OPTION_JSON = 'j',
	OPTION_OUTPUT = 'o',
	OPTION_TIMEOUT = 't',
	OPTION_STRICT = 256,
	OPTION_REMOVE,
	OPTION_CORE,
	OPTION_ROOT,
	OPTION_PROMETHEUS,
	OPTION_JOBS,
	OPTION_DURATION,
	OPTION_NAMES,
	OPTION_ALL,
	OPTION_CGROUP,
};

#define JSON_OPTION { "json", OPTION_JSON, NULL, 0, "Report in JSON", 0 }

struct arguments {
	const struct command *command;
	char **operands;
	unsigned int nr_operands;
	const char *output, *core, *root, *cgroup;
	unsigned int timeout_ms, duration_ms, jobs;
	pid_t pid;
	bool json, prometheus, strict, remove, names, all;
	bool has_duration, is_command;
};

struct command {
	const char *name, *operands, *summary;
	unsigned int min_operands, max_operands;
	bool takes_pid, takes_command; /* the latter after "--" */
	struct argp_option options[6];
	/* Optional. Returns what is wrong with the arguments, or NULL. */
	const char *(*check_usage)(const struct arguments *arguments);
	/* Logs the reason before it returns false. */
	bool (*run)(const struct arguments *arguments);
};

extern const struct command check_command, convert_command, doctor_command,
	dump_command, explain_command, load_command, stack_command,
	status_command, sync_command, tables_command;

/* Logs why it fails. */
bool read_table_file(const char *path, struct blob *blob);

bool write_table_file(const char *path, const struct encoder *encoder,
		      mode_t mode, struct error_message *message);

#endif /* _CMD_COMMAND_H */
