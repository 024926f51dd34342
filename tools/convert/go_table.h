/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads .gopclntab: each function's name, flags, and depth of stack. */
#ifndef _CONVERT_GO_TABLE_H
#define _CONVERT_GO_TABLE_H

#include "elf/image.h"

#define GO_TOP_FRAME 0x1
#define GO_WRITES_SP 0x2 /* in a way that its depths do not show */
#define GO_ASSEMBLY 0x4

struct go_table {
	struct image *image;
	struct blob bytes; /* from the header on, and then a zero */
	u64 text; /* the address that functions' offsets count from */
	u64 names, depths, functions; /* offsets in the bytes */
	u32 nr_functions;
	u32 flags_at; /* in a function's record */
};

/* Up to offset @end, the function has moved sp down by @depth bytes. */
struct go_depth {
	u32 end;
	s32 depth;
};

struct go_function {
	const char *name;
	u64 start;
	u8 flags;
	VECTOR(struct go_depth) depths;
	VECTOR(u8) code; /* ends where the last depth does */
};

bool go_table_open(struct go_table *table, struct image *image);
void go_table_close(struct go_table *table);
/* The empty string if there is no such function. */
const char *go_table_name(const struct go_table *table, u32 index);
u64 go_table_start(const struct go_table *table, u32 index);

/* These reuse @function's vectors. They fail for code that is not Go's. */
bool go_table_read(const struct go_table *table, u32 index,
		   struct go_function *function);
bool go_table_find(const struct go_table *table, const char *name,
		   struct go_function *function);
void go_function_release(struct go_function *function);

#endif /* _CONVERT_GO_TABLE_H */
