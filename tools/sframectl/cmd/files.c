// SPDX-License-Identifier: GPL-2.0-only
/* The files that the commands are given. */
#include <fcntl.h>
#include <unistd.h>

#include "command.h"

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

static bool write_to(void *fd, const void *from, size_t size)
{
	return write_all(*(int *)fd, from, size);
}

bool write_table_file(const char *path, const struct encoder *encoder,
		      mode_t mode, struct fault *fault)
{
	struct replacement file;

	return replacement_begin(&file, path, mode, fault) &&
	       replacement_end(&file,
			       encoder_write(encoder, write_to, &file.fd),
			       fault);
}
