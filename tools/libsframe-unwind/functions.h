/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A JIT's descriptions of its functions, turned into rules. */
#ifndef _LIBSFRAME_UNWIND_FUNCTIONS_H
#define _LIBSFRAME_UNWIND_FUNCTIONS_H

#include <sframe-unwind.h>

#include "cfi/row_list.h"

struct function {
	struct row_list row_list;
	bool removing;
};

struct functions {
	VECTOR(struct function *) all;
};

/* These add to @functions, and return an error number or 0. */
int functions_from_rows(struct functions *functions, const void *code,
			size_t size, const struct sfu_jit_row *rows,
			size_t nr_rows);
int functions_from_eh_frame(struct functions *functions, const void *eh_frame);

void function_free(struct function *function);
void functions_release(struct functions *functions);

#endif /* _LIBSFRAME_UNWIND_FUNCTIONS_H */
