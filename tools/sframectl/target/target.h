/* SPDX-License-Identifier: GPL-2.0-only */
/* A process, live or in a core dump: its code, and the tables and names for it. */
#ifndef _TARGET_TARGET_H
#define _TARGET_TARGET_H

#include <elfutils/libdwfl.h>

#include "common/maps.h"
#include "common/sfu_env.h"
#include "elf/image.h"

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
	pid_t tid;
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
};

/* Mappings must be added in order of address. */
void target_add(void *target, const struct mapping *mapping);
void target_release(struct target *target);

/* Finds the range of code around @address, and reads its file if need be. */
bool target_code(struct target *target, u64 address, struct sfu_code *code);
/* The function at @address, and the offset in it; or NULL. */
const char *target_symbol(struct target *target, u64 address, u64 *offset);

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
