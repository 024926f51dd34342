// SPDX-License-Identifier: GPL-2.0-only
/*
 * unknown_code CASE [LIBRARY]: runs code that has no rules, so a walk must guess.
 *
 *   with_record, without_record, leaf   a function in anonymous memory
 *   wrapper        one that only makes a call, as Python's trampolines do
 *   patched        a stub that a hot patch has made a function jump to
 *   packed         the library's code, unpacked into anonymous memory
 *   packed_memfd   the same in a memfd
 */
#include <elf.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hot.h"

#define CODE_SIZE 64
#define MAX_LIBRARY_SIZE (1 << 20)
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)

/* Each either calls its first argument, or counts its second down to zero. */
typedef void code_fn(void (*function)(void), long count);
extern const char with_record[], without_record[], leaf[], wrapper[];
/* A jump to the address that follows it. */
extern const char far_jump[], far_jump_end[];

/* clang-format off */
asm(".pushsection .rodata\n.balign 4\n"
    ".globl with_record, without_record, leaf, wrapper, far_jump, far_jump_end\n"
#ifdef __x86_64__
    "with_record: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
    "without_record: push %rax; call *%rdi; pop %rax; ret\n"
    "leaf: dec %rsi; jnz leaf; ret\n"
    "wrapper: endbr64; sub $8, %rsp; call *%rdi; add $8, %rsp; ret\n"
    "far_jump: jmp *0(%rip); far_jump_end:\n"
#else
    "wrapper:\n"
    "with_record: stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0\n"
    "ldp x29, x30, [sp], #16; ret\n"
    "without_record: str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret\n"
    "leaf: subs x1, x1, #1; b.ne leaf; ret\n"
    "far_jump: ldr x16, far_jump_end; br x16; far_jump_end:\n"
#endif
    ".skip 64\n.popsection");
/* clang-format on */

/* Into the file @fd, or into anonymous memory if that is -1. */
static void *copy_of(const void *original, size_t size, int fd)
{
	char *copy = mmap(NULL, size, RWX,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd,
			  0);

	if (copy == MAP_FAILED || (fd >= 0 && ftruncate(fd, size)))
		err(1, "making room for code");
	memcpy(copy, original, size);
	__builtin___clear_cache(copy, copy + size);
	return copy;
}

/* The library's addresses are its file offsets. */
static code_fn *unpack(const char *path, int fd)
{
	static Elf64_Ehdr file[MAX_LIBRARY_SIZE / sizeof(Elf64_Ehdr)];
	FILE *from = fopen(path, "r");
	u_long entry;

	if (!from || !fread(file, 1, sizeof(file), from))
		err(1, "%s", path);
	entry = file->e_entry;
	memset(file, 0, sizeof(*file));
	return copy_of(file, sizeof(file), fd) + entry;
}

static KEEP __attribute__((__aligned__(16), patchable_function_entry(16))) void
patched(void (*function)(void), long count)
{
	abort();
}

static code_fn *patch(code_fn *stub)
{
	size_t size = far_jump_end - far_jump;
	char *at = (char *)patched;

	if (mprotect(at - (u_long)at % getpagesize(), getpagesize(), RWX))
		err(1, "mprotect");
	memcpy(mempcpy(at, far_jump, size), &stub, sizeof(stub));
	__builtin___clear_cache(at, at + size + sizeof(stub));
	return patched;
}

static code_fn *code_for(const char *name, const char *library)
{
	if (!strcmp(name, "packed"))
		return unpack(library, -1);
	if (!strcmp(name, "packed_memfd"))
		return unpack(library, memfd_create("packed", 0));
	if (!strcmp(name, "patched"))
		return patch(copy_of(without_record, CODE_SIZE, -1));
	return copy_of(!strcmp(name, "leaf")	    ? leaf :
		       !strcmp(name, "wrapper")	    ? wrapper :
		       !strcmp(name, "with_record") ? with_record :
						      without_record,
		       CODE_SIZE, -1);
}

static KEEP void work(code_fn *code)
{
	while (stays_hot())
		code(spin, spins);
}

int main(int argc, char **argv)
{
	code_fn *code;

	if (argc < 2)
		return 2;
	code = code_for(argv[1], argv[2]);
	choose_duration();
	STEPPED(work(code));
	return 0;
}
