/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * libsframe-unwind: see sfu_backtrace(3) and sfu_jit_create(3). A function that
 * fails returns -1 or NULL, sets errno and changes nothing. ENODEV means that
 * the module is not loaded.
 */
#ifndef _SFRAME_UNWIND_H
#define _SFRAME_UNWIND_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Like backtrace(3), but async-signal-safe. Starts at the caller if @context is
 * NULL, and otherwise at the code that a handler's ucontext_t describes.
 */
int sfu_backtrace(void **frames, int size, const void *context);

/* For code whose SFrame section the caller has made, and leaves as it is. */
int sfu_jit_register(const void *code, size_t size, const void *sframe,
		     size_t sframe_size);
int sfu_jit_unregister(const void *code);

/* A region whose functions come and go, without a system call for each. */
struct sfu_jit;

/* Promises that all code without rows keeps a frame pointer. */
#define SFU_JIT_FRAME_POINTERS 0x1

enum sfu_jit_base { SFU_JIT_SP, SFU_JIT_FP };

/* Holds up to the next row. The CFA is what the caller's sp was at the call. */
struct sfu_jit_row {
	uint32_t offset; /* in the function */
	uint32_t base; /* enum sfu_jit_base */
	int32_t cfa; /* the CFA is the base plus this */
	int32_t ra; /* saved at the CFA plus this; 0 if where the call left it */
	int32_t fp; /* likewise */
};

struct sfu_jit *sfu_jit_create(const void *region, size_t size,
			       unsigned int flags);
/* Just large enough for the functions of @eh_frame, which are added to it. */
struct sfu_jit *sfu_jit_create_from_eh_frame(const void *eh_frame);
void sfu_jit_destroy(struct sfu_jit *jit);

int sfu_jit_add(struct sfu_jit *jit, const void *code, size_t size,
		const struct sfu_jit_row *rows, size_t nr_rows);
int sfu_jit_remove(struct sfu_jit *jit, const void *code);

/* @eh_frame is as for libgcc's __register_frame(): entries, then a zero word. */
int sfu_jit_add_eh_frame(struct sfu_jit *jit, const void *eh_frame);
int sfu_jit_remove_eh_frame(struct sfu_jit *jit, const void *eh_frame);

#ifdef __cplusplus
}
#endif

#endif /* _SFRAME_UNWIND_H */
