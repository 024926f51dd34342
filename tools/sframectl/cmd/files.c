// SPDX-License-Identifier: GPL-2.0-only
/* Reads and writes the table files that are named on the command line. */
#include <fcntl.h>
#include <unistd.h>

#include "command.h"

bool read_table_file(const char *path, struct blob *blob)
{
	struct error_message message;
	int fd = open_regular(AT_FDCWD, path, &message);
	bool done = fd >= 0 &&
		    read_whole(fd, SFU_MAX_SFRAME_SIZE, blob, &message);

	if (fd >= 0)
		close(fd);
	if (!done)
		log_error(path, "%s", message.text);
	return done;
}

static bool write_to(void *fd, const void *from, size_t size)
{
	return write_all(*(int *)fd, from, size);
}

bool write_table_file(const char *path, const struct encoder *encoder,
		      mode_t mode, struct error_message *message)
{
	struct replacement file;

	return replacement_begin(&file, path, mode, message) &&
	       replacement_end(&file,
			       encoder_write(encoder, write_to, &file.fd),
			       message);
}
