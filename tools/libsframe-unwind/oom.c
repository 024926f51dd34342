// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The library's allocator, which jumps back to catch_oom() when it fails. */
#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>

#include "common/vector.h"
#include "oom.h"

static __thread void *oom_jump; /* a jmp_buf */

int catch_oom(int (*work)(void *context), void *context)
{
	jmp_buf here;

	oom_jump = here;
	if (setjmp(here))
		return ENOMEM;
	return work(context);
}

static void *or_jump(void *memory)
{
	if (!memory)
		longjmp(oom_jump, 1);
	return memory;
}

void *allocate(size_t size)
{
	return or_jump(calloc(size ?: 1, 1));
}

void *reallocate(void *memory, size_t count, size_t size)
{
	return or_jump(reallocarray(memory, count ?: 1, size));
}
