/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory, files and messages, for all the tools. */
#ifndef _TOOLS_UTIL_H
#define _TOOLS_UTIL_H

#include <stdio.h>
#include <sys/types.h>

#include <sfu/table.h>

#define SFU_TOOLS_VERSION "0.1"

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

/* These exit if memory runs out. The first one zeroes. */
void *allocate(size_t size);
void *reallocate(void *memory, size_t count, size_t size);
__printf(1, 2) char *format_text(const char *format, ...);

extern const struct sfu_allocator heap_allocator;

#define VECTOR(type)                \
	struct {                    \
		type *items;        \
		size_t count, room; \
	}

#define vector_reserve(v, extra)                                       \
	do {                                                           \
		if (unlikely((v)->room - (v)->count < (extra))) {      \
			(v)->room = (v)->count * 3 / 2 + (extra) + 16; \
			(v)->items = reallocate((v)->items, (v)->room, \
						sizeof(*(v)->items));  \
		}                                                      \
	} while (0)

#define vector_add(v, ...)                                \
	do {                                              \
		vector_reserve(v, 1);                     \
		(v)->items[(v)->count++] = (__VA_ARGS__); \
	} while (0)

#define vector_for_each(item, v)                                              \
	for (item = (v)->items; (v)->count && item < (v)->items + (v)->count; \
	     item++)

struct blob {
	u8 *data;
	size_t size;
};

static inline struct sfu_source blob_source(const struct blob *blob)
{
	return (struct sfu_source){ .data = blob->data, .size = blob->size };
}

/* These set errno when they fail. */
bool read_at(int fd, void *to, size_t size, u64 offset);
bool write_all(int fd, const void *from, size_t size);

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

#endif /* _TOOLS_UTIL_H */
