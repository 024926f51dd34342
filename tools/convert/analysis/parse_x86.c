// SPDX-License-Identifier: GPL-2.0-only
/* The encoding of x86-64 instructions: prefixes, opcode maps and ModRM. */
#include "parse_x86.h"

/*
 * The operands of each opcode:
 *   .  none          b z  an immediate of 1 byte, or of 2 or 4
 *   m  ModRM, writing no general register;  M  the same with 1 more byte
 *   e  ModRM, writing r/m;  E, Z  the same with 1, or 2 or 4, more bytes
 *   g  ModRM, writing reg;  G, Y  likewise
 *   x  ModRM, writing both  ?  not understood
 */
static const char one_byte_forms[] = "eeggbz??eeggbz??"
				     "eeggbz??eeggbz??"
				     "eeggbz??eeggbz??"
				     "eeggbz??mmmmbz??"
				     "????????????????"
				     "................"
				     "???g????zYbG????"
				     "bbbbbbbbbbbbbbbb"
				     "EZ?Emmxxeeggeg?e"
				     "..........?....."
				     "????....bz......"
				     "bbbbbbbbzzzzzzzz"
				     "EE?.??EZ?.??.???"
				     "eeee???.mmmmmmmm"
				     "bbbb????zz?b????"
				     "????..ee......ee";

static const char two_byte_forms[] = "?m???.?????.?m.M"
				     "mmmmmmmmmmmmmmmm"
				     "????????mmmmggmm"
				     "?.??????????????"
				     "gggggggggggggggg"
				     "gmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "MMMMmmm.????mmem"
				     "zzzzzzzzzzzzzzzz"
				     "eeeeeeeeeeeeeeee"
				     "??.mEe?????eEemg"
				     "ee?e??ggg?Eegggg"
				     "xxMmMGMe........"
				     "mmmmmmmgmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmm?";

static u8 decode_prefixes(struct cursor *code, struct x86_insn *insn)
{
	static const bool is_prefix[256] = {
		[0x26] = true, [0x2e] = true,	       [0x36] = true,
		[0x3e] = true, [0x64 ... 0x67] = true, [0xf0] = true,
		[0xf2] = true, [0xf3] = true,
	};
	u8 byte = cursor_fixed(code, 1);

	for (; is_prefix[byte]; byte = cursor_fixed(code, 1)) {
		insn->short_operands |= byte == 0x66;
		insn->repeats |= byte == 0xf3;
	}
	if ((byte & 0xf0) != 0x40)
		return byte;
	insn->rex = byte;
	insn->short_operands &= !(byte & 8);
	return cursor_fixed(code, 1);
}

/* Returns the opcode map. */
static u32 decode_vex(struct cursor *code, u8 kind, struct x86_insn *insn)
{
	u8 first = cursor_fixed(code, 1);
	u8 second = kind == 0xc5 ? first : cursor_fixed(code, 1);

	if (kind == 0x62)
		cursor_fixed(code, 1);
	insn->is_vector = true;
	insn->rex = ~first >> 5 & (kind == 0xc5 ? 4 : 7);
	insn->vex_register = ~second >> 3 & 15;
	insn->vex_prefix = second & 3;
	insn->repeats = insn->vex_prefix == 2;
	return kind == 0xc5 ? 1 : first & (kind == 0x62 ? 7 : 31);
}

static char form_of(const struct x86_insn *insn)
{
	u8 low = insn->opcode;

	switch (insn->opcode >> 8) {
	case 0:
		return one_byte_forms[low];
	case 1:
		if (low == 0x7e && insn->repeats)
			return 'm';
		/* Mask registers and AVX-512 conversions reuse these. */
		if (insn->is_vector && (low >> 4 == 4 || low >> 4 == 9))
			return low == 0x93 ? 'g' : 'm';
		if (insn->is_vector && (low | 3) == 0x7b)
			return low < 0x7a && insn->vex_prefix >= 2 ? 'g' : 'm';
		return two_byte_forms[low];
	case 2:
		return low >= 0xf0 ? 'g' : 'm';
	case 3:
		return low >= 0x14 && low <= 0x17 ? 'E' :
		       low == 0xf0		  ? 'G' :
						    'M';
	case 8: /* AMD's XOP */
		return 'M';
	case 9:
		return low >= 0x80 ? 'm' : '?';
	default:
		return '?';
	}
}

static void decode_opcode(struct cursor *code, struct x86_insn *insn)
{
	u8 byte = decode_prefixes(code, insn);
	u32 map = 0;

	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62 ||
	    (byte == 0x8f && cursor_left(code) && *code->next & 0x18)) {
		map = decode_vex(code, byte, insn) ?: 31;
		byte = cursor_fixed(code, 1);
	} else if (byte == 0x0f) {
		map = 1;
		byte = cursor_fixed(code, 1);
		if (byte == 0x38 || byte == 0x3a) {
			map = byte == 0x38 ? 2 : 3;
			byte = cursor_fixed(code, 1);
		}
	}
	insn->opcode = map << 8 | byte;
}

static void decode_modrm(struct cursor *code, struct x86_insn *insn)
{
	u8 modrm = cursor_fixed(code, 1), mod = modrm >> 6, base = modrm & 7;
	bool indexed = false;

	insn->reg = (modrm >> 3 & 7) | (insn->rex & 4) << 1;
	insn->rm_is_register = mod == 3;
	if (mod != 3 && base == RSP) {
		u8 sib = cursor_fixed(code, 1);

		indexed = (sib >> 3 & 7) != RSP || insn->rex & 2;
		base = sib & 7;
	}
	insn->rm = base | (insn->rex & 1) << 3;
	insn->base = indexed || mod == 3 || (!mod && base == RBP) ? -1 :
								    insn->rm;
	if (mod == 1)
		insn->displacement = (s8)cursor_fixed(code, 1);
	else if (mod == 2 || (!mod && base == RBP))
		insn->displacement = (s32)cursor_fixed(code, 4);
}

bool parse_x86(struct cursor *code, struct x86_insn *insn)
{
	enum { MODRM = 1, REG = 2, RM = 4, BYTE = 8, WORD = 16 };
	static const u8 meanings[128] = {
		['b'] = BYTE,
		['z'] = WORD,
		['m'] = MODRM,
		['M'] = MODRM | BYTE,
		['e'] = MODRM | RM,
		['E'] = MODRM | RM | BYTE,
		['Z'] = MODRM | RM | WORD,
		['g'] = MODRM | REG,
		['G'] = MODRM | REG | BYTE,
		['Y'] = MODRM | REG | WORD,
		['x'] = MODRM | REG | RM,
	};
	u8 form, has;

	*insn = (struct x86_insn){ .base = -1 };
	decode_opcode(code, insn);
	form = form_of(insn);
	has = meanings[form];
	if (has & MODRM)
		decode_modrm(code, insn);
	/* test is the only one of its group with an immediate. */
	if ((insn->opcode | 1) == 0xf7 && (insn->reg & 7) < 2)
		has |= insn->opcode == 0xf6 ? BYTE : WORD;
	insn->writes_reg = has & REG;
	insn->writes_rm = has & RM;

	if (has & BYTE)
		insn->immediate = (s8)cursor_fixed(code, 1);
	else if ((insn->opcode | 7) == 0xbf && insn->rex & 8)
		cursor_fixed(code, 8);
	else if (has & WORD)
		insn->immediate =
			(s32)cursor_fixed(code, insn->short_operands ? 2 : 4);
	return form != '?' && !code->failed;
}
