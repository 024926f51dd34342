// SPDX-License-Identifier: GPL-2.0-only
/* Finds a file's prepared table, and checks its permissions and contents. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prepared.h"

static const char *directories[3] = { "/etc/sframe-unwind/tables",
				      "/usr/lib/sframe-unwind/tables", NULL };

void prepared_use(const char *directory)
{
	directories[0] = directory;
	directories[1] = NULL;
}

u64 prepared_stamp(void)
{
	const char *const *directory;
	struct stat status;
	u64 stamp = 0;

	for (directory = directories; *directory; directory++)
		if (!stat(*directory, &status))
			stamp = stamp * 31 + timespec_ns(&status.st_ctim);
	return stamp;
}

static bool is_valid(struct image *image, const struct blob *bytes,
		     struct error_message *message)
{
	struct sfu_table *table;
	enum sfu_error error =
		build_table(bytes, 0, image->arch, &image->layout, &table);

	free(table);
	return !error || fail(message, "%s", sfu_error_text(error));
}

static bool read_table(struct image *image, const char *directory, int fd,
		       struct blob *table, struct error_message *message)
{
	struct stat directory_status, status;

	if (stat(directory, &directory_status) || fstat(fd, &status))
		return fail_errno(message);
	if (!only_root_writes(&directory_status) || !only_root_writes(&status))
		return fail(message,
			    "others than root can write it or its directory");
	if (!read_whole(fd, SFU_MAX_SFRAME_SIZE, table, message))
		return false;
	if (is_valid(image, table, message))
		return true;
	free(table->data);
	return false;
}

bool prepared_find(struct image *image, struct blob *table)
{
	char build_id[BUILD_ID_TEXT_SIZE];
	const char *const *directory;
	struct error_message message;
	struct stat status;
	bool found = false;

	if (!image_build_id(image, build_id))
		return false;
	for (directory = directories; *directory && !found; directory++) {
		char *path = format_text("%s/%s.sframe", *directory, build_id);
		int fd = open_regular(AT_FDCWD, path, &message);

		found = fd >= 0 &&
			read_table(image, *directory, fd, table, &message);
		if (!found && !stat(path, &status))
			log_error(path, "%s; passing it over", message.text);
		if (fd >= 0)
			close(fd);
		free(path);
	}
	return found;
}
