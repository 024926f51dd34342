// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A JIT whose code keeps no frame pointer. It describes each function that it
 * makes, and so perf, BPF and sfu_backtrace() all see through them.
 *
 *   cc -rdynamic jit.c $(pkg-config --cflags --libs sframe-unwind)
 */
#include <err.h>
#include <execinfo.h>
#include <string.h>
#include <sys/mman.h>

#include <sframe-unwind.h>

#define REGION_SIZE (1 << 20)

/* A function that calls its argument, and the rows that describe its frame. */
#ifdef __x86_64__
static const uint8_t code[] = {
	0x50, /* push %rax */
	0xff, 0xd7, /* call *%rdi */
	0x58, /* pop %rax */
	0xc3, /* ret */
};
static const struct sfu_jit_row rows[] = {
	{ .offset = 0, .cfa = 8 },
	{ .offset = 1, .cfa = 16 },
	{ .offset = 4, .cfa = 8 },
};
#else
static const uint32_t code[] = {
	0xf81f0ffe, /* str x30, [sp, #-16]! */
	0xd63f0000, /* blr x0 */
	0xf84107fe, /* ldr x30, [sp], #16 */
	0xd65f03c0, /* ret */
};
static const struct sfu_jit_row rows[] = {
	{ .offset = 0, .cfa = 0 },
	{ .offset = 4, .cfa = 16, .ra = -16 },
	{ .offset = 12, .cfa = 0 },
};
#endif

void print_stack(void);

void print_stack(void)
{
	void *frames[64];
	int count = sfu_backtrace(frames, 64, NULL);

	if (count < 0)
		err(1, "sfu_backtrace");
	backtrace_symbols_fd(frames, count, 1);
}

int main(void)
{
	char *region = mmap(NULL, REGION_SIZE,
			    PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct sfu_jit *jit = sfu_jit_create(region, REGION_SIZE, 0);
	void (*function)(void (*callback)(void)) = (void *)region;

	/* A real JIT would carry on without registering its code. */
	if (!jit)
		err(1, "sfu_jit_create");
	memcpy(region, code, sizeof(code));
	__builtin___clear_cache(region, region + sizeof(code));
	if (sfu_jit_add(jit, region, sizeof(code), rows, 3))
		err(1, "sfu_jit_add");
	function(print_stack);
	sfu_jit_remove(jit, region);
	sfu_jit_destroy(jit);
	return 0;
}
