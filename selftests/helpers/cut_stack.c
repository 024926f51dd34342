// SPDX-License-Identifier: GPL-2.0-only
/*
 * cut_stack REASON: prints a line, and spins where every walk ends for that reason.
 * "registered" and "root" are whole, with and without generated code.
 */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>

#include "../programs/marks.h"
#include "emit.h"

typedef void caller_fn(void *function, void *argument);

/*
 * based() finds its frame from a callee-saved register. uneven() has no CFI, and a
 * frame of any size. bare leaves the frame pointer as it is.
 */
caller_fn based, uneven;
#pragma GCC visibility push(hidden)
extern const u8 bare[];
#pragma GCC visibility pop

/* clang-format off */
#ifdef __x86_64__
asm(".text\n"
    "based: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
    "mov %rsp, %rbx; .cfi_def_cfa_register %rbx; xchg %rsi, %rdi; call *%rsi\n"
    "pop %rbx; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
    ".type uneven, %function\n"
    "uneven: xor %ebp, %ebp; push %rax; sub %rsi, %rsp\n"
    "call *%rdi; pop %rax; ret; .size uneven, . - uneven\n"
    ".section .rodata; bare: push %rax; call *%rdi; ud2; .skip 48; .text");
#else
asm(".text; .p2align 2\n"
    "based: .cfi_startproc; stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
    ".cfi_offset x19, -16; .cfi_offset x30, -8; mov x19, sp; .cfi_def_cfa_register x19\n"
    "mov x2, x0; mov x0, x1; blr x2; ldp x19, x30, [sp], #16; .cfi_def_cfa sp, 0\n"
    ".cfi_restore x30; ret; .cfi_endproc\n"
    ".type uneven, %function\n"
    "uneven: mov x29, #0; str x30, [sp, #-16]!; sub sp, sp, x1\n"
    "blr x0; ldr x30, [sp], #16; ret; .size uneven, . - uneven\n"
    ".section .rodata; .p2align 2; bare: str x30, [sp, #-16]!; blr x0; brk #0; .skip 48; .text");
#endif
/* clang-format on */

static KEEP void spin(void)
{
	puts("spinning");
	fflush(stdout);
	for (;;)
		USE(0);
}

static KEEP void returning_to(void *address)
{
	((void **)__builtin_frame_address(0))[1] = address;
	USE(address);
	spin();
	USE(0);
}

/* Without optimisation, it starts by setting its frame pointer. */
static KEEP __attribute__((optimize("O0", "no-omit-frame-pointer"))) void
with_frame_pointer(caller_fn *code)
{
	code(spin, NULL);
	USE(0);
}

static KEEP void descend(int left)
{
	if (left)
		descend(left - 1);
	else
		spin();
	USE(0);
}

static void run_generated(const char *how)
{
	u8 *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct emitted function = emit(code, code, 32);
	u8 *sframe = code + 2048;

	if (!strcmp(how, "would_skip")) {
		memcpy(code, bare, EMITTED_SIZE);
		__builtin___clear_cache((char *)code, (char *)sframe);
		with_frame_pointer((void *)code);
	}
	if (!strcmp(how, "unreadable"))
		function.rows[2].cfa = 0x7ff00000;
	if (!strcmp(how, "no_progress"))
		function.rows[2].base = SFU_JIT_FP;
	if (!strcmp(how, "bad_table")) {
		if (sfu_jit_register(code, EMITTED_SIZE, sframe,
				     write_sframe(sframe, &function)))
			err(1, "registering");
		memset(sframe, 0xff, 8);
	} else if (strcmp(how, "unknown_code") &&
		   sfu_jit_add(sfu_jit_create(code, 4096, 0), code,
			       EMITTED_SIZE, function.rows, NR_ROWS)) {
		err(1, "registering");
	}
	if (!strcmp(how, "lost_register"))
		based(code, spin);
	with_frame_pointer((void *)code);
	USE(0);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "root"))
		spin();
	else if (!strcmp(argv[1], "depth"))
		descend(200);
	else if (!strcmp(argv[1], "chain_end"))
		returning_to(NULL);
	else if (!strcmp(argv[1], "bad_address"))
		returning_to((void *)16);
	else if (!strcmp(argv[1], "no_rule"))
		uneven(spin, NULL);
	else
		run_generated(argv[1]);
	return 0;
}
