// SPDX-License-Identifier: GPL-2.0-only
/* sframectl load: pins a table to a file in the module, or removes the pin. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "common/control.h"

/*
 * The module refuses a file that changed within the current clock tick, since a
 * further change would not show in its times. Wait that long, and retry.
 */
#define TICK_US 20000
#define MAX_TRIES 100

static bool pin_table(const struct arguments *arguments,
		      const struct image *image, const struct blob *table)
{
	struct sfu_load load = { .fd = image->fd };
	int fd = control_open(), tries = 0, error;

	if (fd < 0)
		return false;
	if (!arguments->remove)
		load.table = control_table(table, image->layout.code,
					   image->layout.nr_code);
	while ((error = ioctl(fd, SFU_IOC_LOAD, &load) ? errno : 0) == EAGAIN &&
	       ++tries < MAX_TRIES)
		usleep(TICK_US);
	close(fd);

	if (error == EBADMSG)
		log_error(arguments->operands[1], "%s", load.reason);
	else if (error == ENOSPC)
		log_error(arguments->operands[1],
			  "does not fit; raise the module's table_budget_mb");
	else if (error)
		log_error(image->path, "%s",
			  error == ENOENT ? "no table was loaded for it" :
			  error == EAGAIN ? "it keeps changing" :
					    strerror(error));
	return !error;
}

static bool run(const struct arguments *arguments)
{
	struct blob table = { NULL };
	struct image *image;
	bool done;

	image = open_image(arguments->operands[0]);
	if (!image)
		return false;
	done = arguments->remove ||
	       read_table_file(arguments->operands[1], &table);
	if (done && !arguments->remove && !table.size) {
		log_error(arguments->operands[1], "%s",
			  sfu_error_text(SFU_ERR_EMPTY));
		done = false;
	}
	done = done && pin_table(arguments, image, &table);
	free(table.data);
	close_image(image);
	return done;
}

static const char *check_usage(const struct arguments *arguments)
{
	return arguments->nr_operands == (arguments->remove ? 1u : 2u) ?
		       NULL :
		       "expected FILE TABLE, or --remove FILE";
}

const struct command load_command = {
	.name = "load",
	.operands = "FILE [TABLE]",
	.summary = "Make the module use TABLE for FILE, until it is unloaded",
	.min_operands = 1,
	.max_operands = 2,
	.options = { { "remove", OPTION_REMOVE, NULL, 0,
		       "Take back the table that was loaded for FILE", 0 } },
	.check_usage = check_usage,
	.run = run,
};
