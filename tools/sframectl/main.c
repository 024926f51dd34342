// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

#define EXIT_USAGE 2
#define DEFAULT_TIMEOUT_MS 60000
#define MAX_TIMEOUT_S 1000000

static const struct command *const commands[] = {
	&status_command, &sync_command,	 &tables_command, &convert_command,
	&dump_command,	 &check_command, &load_command,
};

struct image *open_image(const char *path)
{
	struct fault fault;
	int fd = open_regular(AT_FDCWD, path, &fault);
	struct image *image = fd >= 0 ? image_open(fd, path, &fault) : NULL;

	if (image)
		return image;
	complain(path, "%s", fault.text);
	if (fd >= 0)
		close(fd);
	return NULL;
}

void close_image(struct image *image)
{
	int fd = image->fd;

	image_close(image);
	close(fd);
}

bool read_table_file(const char *path, struct blob *blob)
{
	struct fault fault;
	int fd = open_regular(AT_FDCWD, path, &fault);
	bool done = fd >= 0 &&
		    read_whole(fd, SFU_MAX_SFRAME_SIZE, blob, &fault);

	if (fd >= 0)
		close(fd);
	if (!done)
		complain(path, "%s", fault.text);
	return done;
}

static unsigned int parse_timeout(const char *text, struct argp_state *state)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds <= MAX_TIMEOUT_S))
		argp_error(state, "the time-out must be from 0 to %d seconds",
			   MAX_TIMEOUT_S);
	return seconds * 1000;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct arguments *arguments = state->input;
	const struct command *command = arguments->command;

	if (key == OPTION_JSON) {
		arguments->json = true;
	} else if (key == OPTION_STRICT) {
		arguments->strict = true;
	} else if (key == OPTION_REMOVE) {
		arguments->remove = true;
	} else if (key == OPTION_OUTPUT) {
		arguments->output = value;
	} else if (key == OPTION_TIMEOUT) {
		arguments->timeout_ms = parse_timeout(value, state);
	} else if (key == ARGP_KEY_ARG) {
		if (arguments->nr_operands == command->max_operands)
			argp_error(state, "too many arguments");
		arguments->operands[arguments->nr_operands++] = value;
	} else if (key == ARGP_KEY_END) {
		if (arguments->nr_operands < command->min_operands)
			argp_error(state, "expected %s", command->operands);
	} else {
		return ARGP_ERR_UNKNOWN;
	}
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
		complain("standard output", "%s", strerror(errno));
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
		puts("sframectl " SFU_TOOLS_VERSION);
		return EXIT_SUCCESS;
	}
	if (word && (!strcmp(word, "--help") || !strcmp(word, "-h") ||
		     !strcmp(word, "help"))) {
		usage(stdout);
		return EXIT_SUCCESS;
	}
	if (word)
		complain(word, "no such command");
	usage(stderr);
	return EXIT_USAGE;
}
