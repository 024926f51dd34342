// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>

#include "attempt.h"
#include "common/vector.h"

static __thread void *way_out; /* a jmp_buf */

int attempt(int (*work)(void *context), void *context)
{
	jmp_buf here;

	way_out = here;
	if (setjmp(here))
		return ENOMEM;
	return work(context);
}

static void *or_leave(void *memory)
{
	if (!memory)
		longjmp(way_out, 1);
	return memory;
}

void *allocate(size_t size)
{
	return or_leave(calloc(size ?: 1, 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return or_leave(reallocarray(memory, count ?: 1, size));
}
