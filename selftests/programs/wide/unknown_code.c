// SPDX-License-Identifier: GPL-2.0-only
/* Runs code from anonymous memory, where it has no rules and a walk must guess. */
#include <err.h>
#include <string.h>
#include <sys/mman.h>

#include "hot.h"

#define CODE_SIZE 64

/* Each either calls its first argument, or counts its second down to zero. */
typedef void code_fn(void (*function)(void), long count);
extern const char with_record[], without_record[], leaf[];

/* clang-format off */
asm(".pushsection .rodata\n.balign 4\n"
    ".globl with_record, without_record, leaf\n"
#ifdef __x86_64__
    "with_record: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
    "without_record: push %rax; call *%rdi; pop %rax; ret\n"
    "leaf: dec %rsi; jnz leaf; ret\n"
#else
    "with_record: stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0\n"
    "ldp x29, x30, [sp], #16; ret\n"
    "without_record: str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret\n"
    "leaf: subs x1, x1, #1; b.ne leaf; ret\n"
#endif
    ".skip 64\n.popsection");
/* clang-format on */

static code_fn *copy_of(const char *original)
{
	char *copy = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED)
		err(1, "mmap");
	memcpy(copy, original, CODE_SIZE);
	__builtin___clear_cache(copy, copy + CODE_SIZE);
	return (code_fn *)copy;
}

static KEEP void work(code_fn *code)
{
	while (stays_hot())
		code(spin, spins);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";
	code_fn *code = copy_of(!strcmp(name, "leaf")	     ? leaf :
				!strcmp(name, "with_record") ? with_record :
							       without_record);

	choose_duration();
	work(code);
	return 0;
}
