// SPDX-License-Identifier: GPL-2.0-only
/*
 * hostile STACK: prints how long the test PMU's interrupt takes on a stack that is
 * made to be costly, and how many frames the sample has. See stacks[].
 * With STOPS set, it stops itself first.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../programs/marks.h"
#include "common/util.h"
#include "sampler.h"

#define PARAMETERS "/sys/module/sfu_test/parameters/"
#define DEPTH 130
#define NR_MAPPINGS 4000

typedef void step_fn(long left, void *next, const u64 *junk);
typedef void chained_fn(long left, void *next, void *after, long x, void *last);

/*
 * dense() has as many rows before its call as fit in a block of a table. based()
 * has them too, and finds its frame from a callee-saved register. hop() makes a
 * frame record and jumps to @next, which is a copy of bare: that pushes the @junk
 * and calls back. chained is a function with a frame pointer that calls @next.
 * maze calls @next too, and then has the instructions that are dearest to emulate.
 */
step_fn dense, based, hop;
#pragma GCC visibility push(hidden) /* labels of this file have no GOT entry */
extern const u8 bare[], chained[], maze[], code_end[];
#pragma GCC visibility pop
void bottom(void);
void again(long left);

/* clang-format off */
#ifdef __x86_64__
#define ROWS ".rept 110; push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8; .endr\n"
#define RECURSE(name) "dec %rdi; js 1f; call " #name "; jmp 2f; 1: call bottom; 2:\n"
asm(".text; .p2align 8\n"
    "dense: .cfi_startproc; push %rax; .cfi_def_cfa_offset 16\n" ROWS RECURSE(dense)
    "pop %rax; .cfi_def_cfa_offset 8; ret; .cfi_endproc\n"
    ".p2align 8\n"
    "based: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n" ROWS
    "mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n" RECURSE(based)
    "pop %rbx; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
    "hop: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
    "mov %rsp, %rbp; lea again(%rip), %rax; jmp *%rsi; .cfi_endproc\n"
    ".section .rodata\n"
    "bare: .rept 32; push (%rdx); push 8(%rdx); .endr; call *%rax; leave; ret\n"
    "chained: push %rbp; mov %rsp, %rbp; mov %rsi, %rax; xchg %rsi, %rdx\n"
    "dec %rdi; jns 1f; mov %r8, %rax; 1: call *%rax; pop %rbp; ret\n"
    "maze: push %rbp; xor %ebp, %ebp; call *%rsi; .rept 12; push (%rsp); .endr\n"
    ".rept 150; mov $0, %rax; .fill 8, 1, 0x3e; add 96(%rsp), %rcx; .endr\n"
    "add $96, %rsp; pop %rbp; ret\n"
    "code_end: .text");
#else
#define ROWS ".rept 27; sub sp, sp, #16; .cfi_adjust_cfa_offset 16; add sp, sp, #16; .cfi_adjust_cfa_offset -16; .endr\n"
#define RECURSE(name) "subs x0, x0, #1; b.mi 1f; bl " #name "; b 2f; 1: bl bottom; 2:\n"
asm(".text; .p2align 8\n"
    "dense: .cfi_startproc; str x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16\n"
    ROWS RECURSE(dense)
    "ldr x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x30; ret; .cfi_endproc\n"
    ".p2align 8\n"
    "based: .cfi_startproc; stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
    ".cfi_offset x19, -16; .cfi_offset x30, -8\n" ROWS
    "mov x19, sp; .cfi_def_cfa_register x19\n" RECURSE(based)
    "ldp x19, x30, [sp], #16; .cfi_def_cfa sp, 0; .cfi_restore x30; ret; .cfi_endproc\n"
    "hop: .cfi_startproc; stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
    ".cfi_offset x29, -16; .cfi_offset x30, -8; mov x29, sp; adr x3, again; br x1; .cfi_endproc\n"
    ".section .rodata; .p2align 2\n"
    "bare: ldp x4, x5, [x2]; .rept 32; stp x4, x5, [sp, #-16]!; .endr\n"
    "blr x3; mov sp, x29; ldp x29, x30, [sp], #16; ret\n"
    "chained: stp x29, x30, [sp, #-16]!; mov x29, sp; mov x3, x1; mov x1, x2; mov x2, x3\n"
    "subs x0, x0, #1; csel x3, x4, x3, mi; blr x3; ldp x29, x30, [sp], #16; ret\n"
    "maze: stp x29, x30, [sp, #-16]!; mov x29, #0; blr x1; .rept 6; stp x0, x1, [sp, #-16]!; .endr\n"
    ".rept 300; ldp x2, x3, [sp, #96]; .endr; add sp, sp, #96; ldp x29, x30, [sp], #16; ret\n"
    "code_end: .text");
#endif
/* clang-format on */

static u8 *code[2]; /* two mappings, far apart among many */
static u64 junk[2];

/* Has the interrupt sent, with no frame of the C library's on the stack. */
KEEP void bottom(void)
{
	static const char text[] = "0 3 0";
	long fd = open(PARAMETERS "send", O_WRONLY);
#ifdef __x86_64__
	long number = SYS_write;

	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(fd), "S"(text), "d"(sizeof(text))
		     : "rcx", "r11", "memory");
#else
	asm volatile("mov x0, %0; mov x1, %1; mov x2, %2; mov x8, %3; svc #0"
		     :
		     : "r"(fd), "r"(text), "i"(sizeof(text)), "i"(SYS_write)
		     : "x0", "x1", "x2", "x8", "memory");
#endif
}

KEEP void again(long left)
{
	if (left)
		hop(left - 1, code[left % 2], junk);
	else
		bottom();
	USE(__builtin_frame_address(0));
}

static void map_code(void)
{
	size_t page = getpagesize(), i;
	u8 *region = mmap(NULL, 2 * NR_MAPPINGS * page, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (i = 0; i < 2; i++) {
		code[i] = region + i * NR_MAPPINGS * page;
		memcpy(code[i], bare, code_end - bare);
		__builtin___clear_cache((char *)code[i], (char *)code[i] + page);
	}
	for (i = 0; i < NR_MAPPINGS; i++)
		mprotect(region + 2 * i * page, page, PROT_READ | PROT_EXEC);
}

static void with_rows(void)
{
	dense(DEPTH, NULL, NULL);
}

static void with_registers(void)
{
	based(DEPTH, NULL, NULL);
}

static void with_searches(void)
{
	junk[0] = (u64)code[0] + 8;
	junk[1] = (u64)code[1] + 8;
	again(DEPTH);
}

static void through(u8 *first, u8 *second)
{
	chained_fn *enter = (void *)(first + (chained - bare));

	enter(DEPTH, second + (chained - bare), enter, 0, bottom);
}

static void with_jit(void)
{
	through(code[0], code[0]);
}

static void with_two_jits(void)
{
	through(code[0], code[1]);
}

/* The library makes the module emulate generated code. */
static void load_pcre2(void)
{
	if (!dlopen("libpcre2-8.so.0", RTLD_NOW))
		errx(1, "%s", dlerror());
}

static void with_emulation(void)
{
	load_pcre2();
	((step_fn *)(code[0] + (maze - bare)))(0, bottom, NULL);
}

static void with_jit_beside_pcre2(void)
{
	load_pcre2();
	with_two_jits();
}

static void with_long_stack(void)
{
	char buffer[64 << 10];

	USE(memset(buffer, 1, sizeof(buffer)));
	bottom();
	USE(buffer);
}

static const struct {
	const char *name;
	void (*make)(void);
} stacks[] = {
	{ "rows", with_rows },		{ "registers", with_registers },
	{ "searches", with_searches },	{ "jit", with_jit },
	{ "jits", with_two_jits },	{ "long", with_long_stack },
	{ "emulated", with_emulation }, { "beside", with_jit_beside_pcre2 },
};

int main(int argc, char **argv)
{
	struct perf_event_attr attr = ring_software_event(0);
	static struct sample sample;
	long type, longest;
	struct ring ring;
	size_t i;

	if (!read_number("/sys/bus/event_source/devices/sfu_test/type", &type))
		errx(1, "the test PMU is not there");
	attr.type = type;
	map_code();
	sampler_open(&ring, attr, 0, 0, 256 << 10);
	if (getenv("STOPS"))
		raise(SIGSTOP);
	for (i = 0; i < ARRAY_SIZE(stacks); i++)
		if (!strcmp(argv[1], stacks[i].name))
			stacks[i].make();
	ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0);
	if (!read_number(PARAMETERS "longest_ns", &longest) ||
	    !sampler_next(&ring, &sample))
		errx(1, "%s: no sample", argv[1]);
	printf("%ld %u\n", longest, sample.stack.count);
	return 0;
}
