/* SPDX-License-Identifier: GPL-2.0-only */
/* A process, live or in a core dump: its code, and the tables and names for it. */
#ifndef _TARGET_TARGET_H
#define _TARGET_TARGET_H

#include <elfutils/libdwfl.h>

#include "common/maps.h"
#include "common/sfu_env.h"
#include "convert/runtime/description.h"
#include "generated.h"

#define TARGET_VDSO "[vdso]"
#define MAX_STACK_FRAMES 16384

/* A mapped file. Nothing is read of it until it is needed. */
struct object {
	char *name;
	struct mapping first; /* its lowest mapping, without the name */
	bool is_read;
	struct error_message problem; /* why it has no table */
	struct image *image;
	struct sfu_table *table;
	Dwfl *symbols;
};

struct thread {
	pid_t tid, own_tid; /* the second in its own pid namespace */
	char name[16];
	u64 pc, registers[SFU_MAX_REGISTERS];
	u32 vector_length; /* of SVE, in bytes; 0 if it is not known */
	u64 *frames;
	u32 nr_frames;
	const char *end;
};

struct target {
	struct sfu_env env;
	pid_t pid;
	/* Returns a descriptor of the very file that is mapped, or -1. */
	int (*open)(struct target *target, const struct object *object,
		    struct error_message *message);
	VECTOR(struct sfu_code) ranges; /* owners are objects, or NULL */
	VECTOR(struct object *) objects;
	VECTOR(struct thread) threads;
	struct generated generated;
	struct description runtime; /* see target_find_runtimes() */
	struct sfu_named_runtime named;
};

/* Mappings must be added in order of address. */
void target_add(void *target, const struct mapping *mapping);
void target_release(struct target *target);

/* Finds the range of code around @address, and reads its file if need be. */
bool target_code(struct target *target, u64 address, struct sfu_code *code);
/*
 * Reads the files of runtimes, which a walk needs even if it has no frame in them.
 * With @names, walks then name the functions of Java or Python.
 */
void target_find_runtimes(struct target *target, bool names);
/* Returns NULL unless @name is a C++ or Rust symbol. The caller frees it. */
char *demangled(const char *name);
/* The function at @address, and the offset in it; or NULL. */
const char *target_symbol(struct target *target, u64 address, u64 *offset);
/* Does the file, or its debug file, have CFI for @address? */
bool target_has_cfi(struct target *target, u64 address);

/* @saved is as in NT_PRSTATUS. False if it is too short, as a 32-bit task's is. */
bool thread_set_registers(struct thread *thread, enum sfu_arch arch,
			  const u8 *saved, size_t size);
/* @header is how NT_ARM_SVE begins. */
#define SVE_HEADER_SIZE 16
void thread_set_vector_length(struct thread *thread, const u8 *header);
void target_walk(struct target *target, struct thread *thread);
/*
 * Converts the file whose table the last walk lacked. False if there was none.
 */
bool target_convert_missed(struct target *target);

#endif /* _TARGET_TARGET_H */
