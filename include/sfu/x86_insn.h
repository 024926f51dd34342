/* SPDX-License-Identifier: GPL-2.0-only */
/* Splits an x86-64 instruction into its opcode and operands. Any context. */
#ifndef _SFU_X86_INSN_H
#define _SFU_X86_INSN_H

#include <sfu/types.h>

#define X86_MAX_INSN_SIZE 15

/* Register numbers as instructions encode them, which differ from DWARF's. */
enum {
	X86_AX,
	X86_CX,
	X86_DX,
	X86_BX,
	X86_SP,
	X86_BP,
	X86_SI,
	X86_DI,
	X86_R11 = 11
};

struct x86_insn {
	u32 opcode; /* the opcode map's number is in bits 8 and up */
	bool writes_reg, writes_rm;
	u8 rex, vex_prefix;
	bool short_operands, repeats, is_vector;
	u8 reg, rm, vex_register;
	bool rm_is_register;
	/* Of a memory operand: base + (index << scale) + displacement. */
	s8 base, index; /* -1 if there is none */
	u8 scale;
	s32 displacement, immediate;
};

static __always_inline u8 sfu_x86_dwarf_number(u8 reg)
{
	return reg < 8 ? 0x54673120 >> 4 * reg & 7 : reg;
}

/* For push, pop and the like. */
static __always_inline u8 sfu_x86_register_in_opcode(const struct x86_insn *insn)
{
	return (insn->opcode & 7) | (insn->rex & 1) << 3;
}

/* Returns its size, or 0 if it is not understood or is longer than @size. */
u32 sfu_x86_parse(const u8 *code, u32 size, struct x86_insn *insn);
/* A mask of the general registers that it may write, leaving aside push and pop. */
u32 sfu_x86_written_registers(const struct x86_insn *insn);

#endif /* _SFU_X86_INSN_H */
