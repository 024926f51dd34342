/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory, files and messages, for all the tools. */
#ifndef _COMMON_UTIL_H
#define _COMMON_UTIL_H

#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <sfu/table.h>
#include <sfu/version.h>

#include "vector.h"

/* Why something failed, without the name of the file. */
struct error_message {
	char text[256];
};

/* These set @message and return false, so a caller can "return fail(...)". */
__printf(2, 3) bool fail(struct error_message *message, const char *format, ...);
bool fail_errno(struct error_message *message);

/*
 * Prints "program: subject: message" on standard error. @subject may be NULL,
 * and is escaped.
 */
__printf(2, 3) void log_error(const char *subject, const char *format, ...);

/*
 * Returns a copy of @text with control characters and invalid UTF-8 written as
 * \xNN. The caller frees it.
 */
char *printable(const char *text);

/* Like allocate(), this exits if memory runs out. */
__printf(1, 2) char *format_text(const char *format, ...);

extern const struct sfu_allocator heap_allocator;

/* Validates @bytes, which lie at @address, as the module would. */
enum sfu_error build_table(const struct blob *bytes, u64 address,
			   enum sfu_arch arch, const struct sfu_layout *layout,
			   struct sfu_table **table);

/* These set errno when they fail. */
bool read_at(int fd, void *to, size_t size, u64 offset);
bool write_all(int fd, const void *from, size_t size);

struct argp_state;
/* Exits with a usage error unless @text is a number from @least to @most. */
u64 parse_number(struct argp_state *state, const char *what, const char *text,
		 unsigned long least, unsigned long most);

/*
 * Opens /dev/null on any closed standard descriptor, so that a file opened
 * later does not receive our messages.
 */
void occupy_standard_streams(void);

/* Reads a file that holds one number, as those in /proc and /sys do. */
bool read_number(const char *path, long *number);

static inline bool only_root_writes(const struct stat *status)
{
	return !status->st_uid && !(status->st_mode & 0022);
}

static inline s64 timespec_ns(const struct timespec *time)
{
	return time->tv_sec * 1000000000ull + time->tv_nsec;
}

/* Returns -1 and sets errno if it fails. */
off_t file_size(int fd);

/* Refuses what is not a regular file, without blocking on a FIFO. */
int open_regular(int directory, const char *path, struct error_message *message);
bool read_whole(int fd, size_t limit, struct blob *blob,
		struct error_message *message);

/* A file that takes the place of @path only once it is complete. */
struct replacement {
	int fd;
	char *path, *temporary;
};

bool replacement_begin(struct replacement *file, const char *path, mode_t mode,
		       struct error_message *message);
/*
 * Renames the file into place if @complete. If not, discards it and reports
 * errno, which the caller must have set.
 */
bool replacement_end(struct replacement *file, bool complete,
		     struct error_message *message);

#endif /* _COMMON_UTIL_H */
