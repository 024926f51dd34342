// SPDX-License-Identifier: GPL-2.0-only
/* sframectl: parses the command line, and runs one command. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "sframectl/cmd/command.h"

#define EXIT_USAGE 2
#define DEFAULT_TIMEOUT_MS 60000
#define MAX_SECONDS 1000000
#define MAX_JOBS 1024

static const struct command *const commands[] = {
	&doctor_command, &status_command, &explain_command, &tables_command,
	&sync_command,	 &load_command,	  &stack_command,   &convert_command,
	&dump_command,	 &check_command,
};

static unsigned int parse_seconds(struct argp_state *state, const char *what,
				  const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds <= MAX_SECONDS))
		argp_error(state, "the %s must be from 0 to %d seconds", what,
			   MAX_SECONDS);
	return seconds * 1000;
}

static void take_operands(struct argp_state *state, struct arguments *arguments)
{
	arguments->operands = state->argv + state->next;
	arguments->nr_operands = state->argc - state->next;
	arguments->is_command =
		arguments->command->takes_command && state->quoted &&
		state->quoted <= state->next &&
		arguments->operands[0][strspn(arguments->operands[0],
					      "0123456789")];
	if (arguments->is_command)
		return;
	if (arguments->nr_operands > arguments->command->max_operands)
		argp_error(state, "too many arguments");
	if (arguments->command->takes_pid)
		arguments->pid = parse_number(state, "PID",
					      arguments->operands[0], 1,
					      INT_MAX);
}

static void check_usage(struct argp_state *state,
			const struct arguments *arguments)
{
	const struct command *command = arguments->command;
	const char *problem;

	if (arguments->nr_operands < command->min_operands)
		argp_error(state, "expected %s", command->operands);
	problem = command->check_usage ? command->check_usage(arguments) : NULL;
	if (problem)
		argp_error(state, "%s", problem);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct arguments *arguments = state->input;

	if (key == OPTION_JSON)
		arguments->json = true;
	else if (key == OPTION_PROMETHEUS)
		arguments->prometheus = true;
	else if (key == OPTION_STRICT)
		arguments->strict = true;
	else if (key == OPTION_REMOVE)
		arguments->remove = true;
	else if (key == OPTION_NAMES)
		arguments->names = true;
	else if (key == OPTION_ALL)
		arguments->all = true;
	else if (key == OPTION_CGROUP)
		arguments->cgroup = value;
	else if (key == OPTION_OUTPUT)
		arguments->output = value;
	else if (key == OPTION_CORE)
		arguments->core = value;
	else if (key == OPTION_ROOT)
		arguments->root = value;
	else if (key == OPTION_JOBS)
		arguments->jobs =
			parse_number(state, "--jobs", value, 1, MAX_JOBS);
	else if (key == OPTION_TIMEOUT)
		arguments->timeout_ms = parse_seconds(state, "time-out", value);
	else if (key == OPTION_DURATION)
		arguments->duration_ms = parse_seconds(state, "duration", value);
	else if (key == ARGP_KEY_ARGS)
		take_operands(state, arguments);
	else if (key == ARGP_KEY_END)
		check_usage(state, arguments);
	else
		return ARGP_ERR_UNKNOWN;
	arguments->has_duration |= key == OPTION_DURATION;
	return 0;
}

static int run(const struct command *command, int argc, char **argv)
{
	const struct argp parser = { .options = command->options,
				     .parser = parse_option,
				     .args_doc = command->operands,
				     .doc = command->summary };
	struct arguments arguments = { .command = command,
				       .timeout_ms = DEFAULT_TIMEOUT_MS };
	char name[32];
	bool done;

	snprintf(name, sizeof(name), "sframectl %s", command->name);
	argv[0] = name;
	argp_err_exit_status = EXIT_USAGE;
	argp_parse(&parser, argc, argv, 0, NULL, &arguments);
	done = command->run(&arguments);
	if (fflush(stdout) || ferror(stdout)) {
		log_error("standard output", "%s", strerror(errno));
		done = false;
	}
	return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void usage(FILE *to)
{
	size_t i;

	fputs("Usage: sframectl COMMAND [OPTION...] [ARGUMENT...]\n\n", to);
	for (i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(to, "  %-8s %s\n", commands[i]->name,
			commands[i]->summary);
	fputs("\n'sframectl COMMAND --help' lists a command's options.\n", to);
}

int main(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : NULL;
	size_t i;

	occupy_standard_streams();
	/* "sframectl --json status" means the same as "status --json". */
	if (argc > 2 && (!strcmp(word, "--json") || !strcmp(word, "-j"))) {
		char *command = argv[2];

		argv[2] = argv[1];
		word = command;
	}
	for (i = 0; word && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(word, commands[i]->name))
			return run(commands[i], argc - 1, argv + 1);
	if (word && !strcmp(word, "--version")) {
		puts("sframectl " SFU_VERSION);
		return EXIT_SUCCESS;
	}
	if (word && (!strcmp(word, "--help") || !strcmp(word, "-h") ||
		     !strcmp(word, "help"))) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	if (word)
		log_error(word, "no such command");
	usage(stderr);
	return EXIT_USAGE;
}
