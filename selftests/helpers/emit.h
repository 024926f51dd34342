/* SPDX-License-Identifier: GPL-2.0-only */
/* The tests' JIT. Its functions call their first argument with their second. */
#ifndef _HELPERS_EMIT_H
#define _HELPERS_EMIT_H

#include <string.h>

#include <sframe-unwind.h>
#include <sfu/types.h>

#define EMITTED_SIZE 48
#define NR_ROWS 5

struct emitted {
	u8 *code; /* where it runs */
	u64 return_address; /* of its call */
	u32 frame_size;
	struct sfu_jit_row rows[NR_ROWS];
};

/* The frame pointer is saved and then zeroed, so that no guess gets past. */
static inline struct emitted emit(u8 *to, u8 *code, u32 locals)
{
#ifdef __x86_64__
	const u8 low = locals, high = locals >> 8;
	const u8 bytes[] = {
		0x55, 0x31, 0xed, /* push %rbp; xor %ebp, %ebp */
		0x48, 0x81, 0xec, low,	high, 0, 0, /* sub $locals, %rsp */
		0x48, 0x87, 0xf7, 0xff, 0xd6, /* xchg %rsi, %rdi; call *%rsi */
		0x48, 0x81, 0xc4, low,	high, 0, 0, /* add $locals, %rsp */
		0x5d, 0xc3, /* pop %rbp; ret */
	};
	const u32 offsets[] = { 1, 10, 15, 22, 23 }, pushed = 8;
#else
	const u32 bytes[] = {
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0xd280001d, /* mov x29, #0 */
		0xd10003ff | locals << 10, /* sub sp, sp, #locals */
		0xaa0003e2,
		0xaa0103e0,
		0xd63f0040, /* x2 = x0; x0 = x1; blr x2 */
		0x910003ff | locals << 10, /* add sp, sp, #locals */
		0xa8c17bfd,
		0xd65f03c0, /* ldp x29, x30, [sp], #16; ret */
	};
	const u32 offsets[] = { 4, 12, 24, 28, 32 }, pushed = 0;
#endif

	memcpy(to, bytes, sizeof(bytes));
	__builtin___clear_cache((char *)code, (char *)code + sizeof(bytes));
	return (struct emitted){ code,
				 (u64)code + offsets[2],
				 16 + locals,
				 { { 0, SFU_JIT_SP, pushed },
				   { offsets[0], SFU_JIT_SP, 16, -8, -16 },
				   { offsets[1], SFU_JIT_SP, 16 + locals, -8,
				     -16 },
				   { offsets[3], SFU_JIT_SP, 16, -8, -16 },
				   { offsets[4], SFU_JIT_SP, pushed } } };
}

/* Keeps a frame pointer, but too far from sp to be credible by itself. */
static inline struct emitted emit_with_frame_pointer(u8 *code)
{
#ifdef __x86_64__
	const u8 bytes[] = {
		0x55, 0x48, 0x89, 0xe5, /* push %rbp; mov %rsp, %rbp */
		0x48, 0x81, 0xec, 0,	0, 8, 0, /* sub $0x80000, %rsp */
		0xff, 0xd7, 0xc9, 0xc3, /* call *%rdi; leave; ret */
	};
	const u32 after_call = 13;
#else
	const u32 bytes[] = {
		0xa9bf7bfd, 0x910003fd, /* stp x29, x30, [sp, #-16]!; mov x29, sp */
		0xd14203ff, 0xd63f0000, /* sub sp, sp, #0x80000; blr x0 */
		0x910003bf, 0xa8c17bfd, 0xd65f03c0, /* mov sp, x29; ldp; ret */
	};
	const u32 after_call = 16;
#endif

	memcpy(code, bytes, sizeof(bytes));
	__builtin___clear_cache((char *)code, (char *)code + sizeof(bytes));
	return (struct emitted){ code, (u64)code + after_call };
}

/*
 * This and write_sframe() describe only the rule at the call. The frame must be
 * under 128 bytes.
 */
static inline void write_eh_frame(u8 *to, const struct emitted *function)
{
#ifdef __x86_64__
	const u8 sp = 7, fp = 6, ra = 16;
#else
	const u8 sp = 31, fp = 29, ra = 30;
#endif
	const u8 cie[16] = { 12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, ra };
	const u32 fde[] = { 28, 20 }, end = 0;
	const u64 range[] = { (u64)function->code, EMITTED_SIZE };
	const u8 program[8] = { 0x0c,	   sp, function->frame_size,
				0x80 | ra, 1,  0x80 | fp,
				2 };

	to = mempcpy(mempcpy(to, cie, sizeof(cie)), fde, sizeof(fde));
	to = mempcpy(mempcpy(to, range, sizeof(range)), program,
		     sizeof(program));
	memcpy(to, &end, sizeof(end));
}

/* Writes an SFrame V2 section, and returns its size. */
static inline size_t write_sframe(u8 *to, const struct emitted *function)
{
#ifdef __x86_64__
	const u8 row[] = { 0, 1 | 2 << 1, function->frame_size, -16 };
	const u32 abi = 3 | 0xf8 << 16;
#else
	const u8 row[] = { 0, 1 | 3 << 1, function->frame_size, -8, -16 };
	const u32 abi = 2;
#endif
	const u32 header[] = { 0x0102dee2, abi, 1, 1, sizeof(row), 0, 20 };
	const u32 fde[] = { function->code - to, EMITTED_SIZE, 0, 1, 0 };

	memcpy(mempcpy(mempcpy(to, header, sizeof(header)), fde, sizeof(fde)),
	       row, sizeof(row));
	return sizeof(header) + sizeof(fde) + sizeof(row);
}

#endif /* _HELPERS_EMIT_H */
