/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A name descriptor says where a runtime keeps the names of its functions. Like a
 * runtime descriptor it is in the table of the runtime's own file, its addresses
 * are relative in the same way, and any values are safe.
 */
#ifndef _SFU_NAMES_H
#define _SFU_NAMES_H

#include <sfu/types.h>

enum sfu_names_kind {
	SFU_NAMES_NONE,
	SFU_NAMES_PYTHON,
	SFU_NAMES_HOTSPOT,
	SFU_NR_NAMES_KINDS
};

/* The first two are addresses, and the rest are offsets. */
struct sfu_python {
	s32 interpreters; /* the variable that points to the first */
	s32 code_type;
	u32 interpreter_next, interpreter_threads;
	u32 thread_next, thread_id, thread_frame;
	u32 frame_previous, frame_code;
	u32 frame_owner; /* 0 in 3.11, whose threads point to a _PyCFrame */
	u32 code_name, code_file;
	u32 ascii_size, unicode_size; /* of a string's header */
};

enum sfu_java_field {
	SFU_JAVA_BLOB_METHOD,
	SFU_JAVA_BLOB_COMPILE_ID,
	SFU_JAVA_METHOD_CONSTANT,
	SFU_JAVA_CONSTANT_POOL,
	SFU_JAVA_CONSTANT_NAME,
	SFU_JAVA_POOL_CLASS,
	SFU_JAVA_CLASS_NAME,
	SFU_JAVA_SYMBOL_LENGTH,
	SFU_JAVA_SYMBOL_TEXT,
	SFU_JAVA_NR_FIELDS
};

struct sfu_java {
	s32 offsets[SFU_JAVA_NR_FIELDS]; /* as in struct sfu_hotspot */
	u32 pool_size; /* of a constant pool's header */
};

struct sfu_name_descriptor {
	u32 kind;
	union {
		struct sfu_python python;
		struct sfu_java java;
	};
};

/* The runtime whose functions a walk names. */
struct sfu_named_runtime {
	struct sfu_name_descriptor descriptor;
	u64 bias;
};

/* Where the parts of a struct sfu_name are in the process's memory. */
struct sfu_name_source {
	u64 start;
	u32 size, kind;
	struct sfu_text {
		u64 address;
		u32 size, width;
	} parts[2];
};

enum sfu_name_result {
	SFU_NAME_ADDED,
	SFU_NAME_MISSED, /* it could not be read, or there is no room */
	SFU_NAME_OVERLAPS, /* other code has been named at these addresses */
};

struct sfu_env;
struct sfu_name;

/* For the environment. Copies nothing more, and returns false, if a read fails. */
bool sfu_name_copy(struct sfu_env *env, const struct sfu_name_source *source,
		   struct sfu_name *name);

#endif /* _SFU_NAMES_H */
