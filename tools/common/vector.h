/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Allocation, vectors and blobs, for the tools and the library. */
#ifndef _COMMON_VECTOR_H
#define _COMMON_VECTOR_H

#include <sfu/sframe.h>

/*
 * These never return NULL: a tool exits, and the library leaves through
 * catch_oom(). allocate() zeroes the memory.
 */
void *allocate(size_t size);
void *reallocate(void *memory, size_t count, size_t size);

#define VECTOR(type)                \
	struct {                    \
		type *items;        \
		size_t count, room; \
	}

#define vector_reserve(v, extra)                                         \
	do {                                                             \
		if (unlikely((v)->room - (v)->count < (extra))) {        \
			size_t more = (v)->count * 3 / 2 + (extra) + 16; \
                                                                         \
			(v)->items = reallocate((v)->items, more,        \
						sizeof(*(v)->items));    \
			(v)->room = more;                                \
		}                                                        \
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

#endif /* _COMMON_VECTOR_H */
