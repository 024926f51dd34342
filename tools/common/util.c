// SPDX-License-Identifier: GPL-2.0-only
/* Memory, file and message helpers for all the tools. */
#include <argp.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util.h"

bool fail(struct error_message *message, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message->text, sizeof(message->text), format, arguments);
	va_end(arguments);
	return false;
}

bool fail_errno(struct error_message *message)
{
	return fail(message, "%s", strerror(errno));
}

static void *or_exit(void *memory)
{
	if (!memory) {
		fprintf(stderr, "%s: out of memory\n",
			program_invocation_short_name);
		exit(EXIT_FAILURE);
	}
	return memory;
}

void *allocate(size_t size)
{
	return or_exit(calloc(size ?: 1, 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return or_exit(reallocarray(memory, count ?: 1, size));
}

const struct sfu_allocator heap_allocator = { allocate, free };

enum sfu_error build_table(const struct blob *bytes, u64 address,
			   enum sfu_arch arch, const struct sfu_layout *layout,
			   struct sfu_table **table)
{
	const struct sfu_source source = blob_source(bytes);
	struct sfu_sframe sframe;
	enum sfu_error error = sfu_sframe_open(&sframe, &source, address);

	*table = NULL;
	if (error || sframe.arch != arch)
		return error ?: SFU_ERR_FOREIGN;
	return sfu_table_build(&sframe, layout->code, layout->nr_code,
			       &heap_allocator, table);
}

char *format_text(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return or_exit(length < 0 ? NULL : text);
}

/* The length of the UTF-8 character at @text, or 0 if it is unsafe to print. */
static int harmless_length(const u8 *text)
{
	static const u32 smallest[] = { 0, 0, 0xa0, 0x800, 0x10000 };
	int i, length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	u32 code = text[0] & (0x7f >> length);

	if (text[0] < 0x80)
		return text[0] >= ' ' && text[0] != 0x7f && text[0] != '\\';
	if (text[0] < 0xc0 || text[0] > 0xf4)
		return 0;
	for (i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	/* Surrogates, and the marks that break or reorder a line. */
	if (code < smallest[length] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff) ||
	    (code >= 0x2028 && code <= 0x202e) ||
	    (code >= 0x2066 && code <= 0x2069))
		return 0;
	return length;
}

char *printable(const char *text)
{
	char *result = allocate(4 * strlen(text) + 1), *out = result;

	while (*text) {
		int length = harmless_length((const u8 *)text);

		if (length)
			out = mempcpy(out, text, length);
		else
			out += sprintf(out, "\\x%02x", (u8)*text);
		text += length ?: 1;
	}
	return result;
}

void log_error(const char *subject, const char *format, ...)
{
	char *name = printable(subject ?: ""), message[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fprintf(stderr, "%s: %s%s%s\n", program_invocation_short_name, name,
		subject ? ": " : "", message);
	free(name);
}

bool read_at(int fd, void *to, size_t size, u64 offset)
{
	while (size) {
		ssize_t count = pread(fd, to, size, offset);

		if (!count)
			errno = ENODATA;
		if (count <= 0)
			return false;
		to = (u8 *)to + count;
		size -= count;
		offset += count;
	}
	return true;
}

bool write_all(int fd, const void *from, size_t size)
{
	while (size) {
		ssize_t count = write(fd, from, size);

		if (count < 0)
			return false;
		from = (const u8 *)from + count;
		size -= count;
	}
	return true;
}

u64 parse_number(struct argp_state *state, const char *what, const char *text,
		 unsigned long least, unsigned long most)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (end == text || *end || number < least || number > most)
		argp_error(state, "%s: expected a number from %lu to %lu", what,
			   least, most);
	return number;
}

void occupy_standard_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

bool read_number(const char *path, long *number)
{
	FILE *file = fopen(path, "re");
	bool done = file && fscanf(file, "%ld", number) == 1;

	if (file)
		fclose(file);
	return done;
}

/*
 * The caller may have been handed @fd, and have no rights of its own. NFS would
 * then fail to refresh the size, and FUSE refuses to tell it except by a seek.
 */
off_t file_size(int fd)
{
	struct statx status;

	if (!statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_SIZE,
		   &status) &&
	    status.stx_mask & STATX_SIZE)
		return status.stx_size;
	return lseek(fd, 0, SEEK_END);
}

int open_regular(int directory, const char *path, struct error_message *message)
{
	int fd = openat(directory, path,
			O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0) {
		fail_errno(message);
		return -1;
	}
	if (fstat(fd, &status))
		fail_errno(message);
	else if (!S_ISREG(status.st_mode))
		fail(message, S_ISDIR(status.st_mode) ?
				      "a directory, not a file" :
				      "not a regular file");
	else
		return fd;
	close(fd);
	return -1;
}

bool read_whole(int fd, size_t limit, struct blob *blob,
		struct error_message *message)
{
	struct stat status;

	*blob = (struct blob){ NULL };
	if (fstat(fd, &status))
		return fail_errno(message);
	if ((u64)status.st_size > limit)
		return fail(message, "larger than the limit of %zu MiB",
			    limit >> 20);
	blob->size = status.st_size;
	blob->data = reallocate(NULL, blob->size, 1);
	if (read_at(fd, blob->data, blob->size, 0))
		return true;
	fail_errno(message);
	free(blob->data);
	blob->data = NULL;
	return false;
}

bool replacement_begin(struct replacement *file, const char *path, mode_t mode,
		       struct error_message *message)
{
	mode_t mask = umask(0);
	struct stat status;

	umask(mask);
	*file = (struct replacement){ .fd = -1 };
	/* A device or a pipe must be written to, not replaced. */
	if (!stat(path, &status) && !S_ISREG(status.st_mode)) {
		file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		return file->fd >= 0 || fail_errno(message);
	}
	file->path = realpath(path, NULL) ?: format_text("%s", path);
	file->temporary = format_text("%s.XXXXXX", file->path);
	file->fd = mkostemp(file->temporary, O_CLOEXEC);
	if (file->fd >= 0 && !fchmod(file->fd, mode & ~mask))
		return true;
	return replacement_end(file, false, message);
}

bool replacement_end(struct replacement *file, bool complete,
		     struct error_message *message)
{
	if (!complete)
		fail_errno(message);
	if (file->fd >= 0 && close(file->fd) && complete)
		complete = fail_errno(message);
	if (complete && file->temporary && rename(file->temporary, file->path))
		complete = fail_errno(message);
	if (!complete && file->temporary && file->fd >= 0)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
	return complete;
}
