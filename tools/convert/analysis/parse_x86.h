/* SPDX-License-Identifier: GPL-2.0-only */
/* Splits an x86-64 instruction into its opcode and operands. */
#ifndef _ANALYSIS_PARSE_X86_H
#define _ANALYSIS_PARSE_X86_H

#include "cfi/cursor.h"

/* Register numbers as instructions encode them, which differ from DWARF's. */
enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R11 = 11 };

struct x86_insn {
	u32 opcode; /* the opcode map's number is in bits 8 and up */
	bool writes_reg, writes_rm;
	u8 rex, vex_prefix;
	bool short_operands, repeats, is_vector;
	u8 reg, rm, vex_register;
	bool rm_is_register;
	int base; /* of a memory operand that is base + displacement, or -1 */
	s64 displacement, immediate;
};

/* False if the instruction is not understood. */
bool parse_x86(struct cursor *code, struct x86_insn *insn);

#endif /* _ANALYSIS_PARSE_X86_H */
