/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SFRAMECTL_COMMAND_H
#define _SFRAMECTL_COMMAND_H

#include <argp.h>

#include "convert/image.h"

enum option_key {
	OPTION_JSON = 'j',
	OPTION_OUTPUT = 'o',
	OPTION_TIMEOUT = 't',
	OPTION_STRICT = 256,
	OPTION_REMOVE,
};

#define JSON_OPTION { "json", OPTION_JSON, NULL, 0, "Report in JSON", 0 }

struct arguments {
	const struct command *command;
	const char *operands[2];
	unsigned int nr_operands;
	const char *output;
	unsigned int timeout_ms;
	bool json, strict, remove;
};

struct command {
	const char *name, *operands, *summary;
	unsigned int min_operands, max_operands;
	struct argp_option options[4];
	/* Has said why, if it returns false. */
	bool (*run)(const struct arguments *arguments);
};

extern const struct command check_command, convert_command, dump_command,
	load_command, status_command, sync_command, tables_command;

/* These say why they fail. */
struct image *open_image(const char *path);
void close_image(struct image *image);
bool read_table_file(const char *path, struct blob *blob);

#endif /* _SFRAMECTL_COMMAND_H */
