/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory, files and messages, for all the tools. */
#ifndef _COMMON_UTIL_H
#define _COMMON_UTIL_H

#include <stdio.h>
#include <sys/types.h>

#include <sfu/table.h>
#include <sfu/version.h>

#include "vector.h"

/* Why something failed, without the name of the file. */
struct fault {
	char text[256];
};

/* Both return false, so that a caller can return their result. */
__printf(2, 3) bool fail(struct fault *fault, const char *format, ...);
bool fail_errno(struct fault *fault);

/* "program: subject: message" on standard error. @subject may be any bytes. */
__printf(2, 3) void complain(const char *subject, const char *format, ...);

/* Valid UTF-8 without control characters; the rest becomes \xNN. To be freed. */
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

/* Exits with a message on usage, unless @text is from @least to @most. */
struct argp_state;
u64 parse_number(struct argp_state *state, const char *what, const char *text,
		 unsigned long least, unsigned long most);

/* So that no file of ours takes the place of one that was closed. */
void occupy_standard_streams(void);

/* For files in /proc and /sys. */
bool read_number(const char *path, long *number);

/* Refuses what is not a regular file, without blocking on a FIFO. */
int open_regular(int directory, const char *path, struct fault *fault);
bool read_whole(int fd, size_t limit, struct blob *blob, struct fault *fault);

/* A file that takes the place of @path only once it is complete. */
struct replacement {
	int fd;
	char *path, *temporary;
};

bool replacement_begin(struct replacement *file, const char *path, mode_t mode,
		       struct fault *fault);
/* Discards the file unless @complete. Otherwise errno must say why not. */
bool replacement_end(struct replacement *file, bool complete,
		     struct fault *fault);

#endif /* _COMMON_UTIL_H */
