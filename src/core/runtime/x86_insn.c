// SPDX-License-Identifier: GPL-2.0-only
/* The encoding of x86-64 instructions: prefixes, opcode maps and ModRM. */
#include <sfu/x86_insn.h>

struct cursor {
	const u8 *bytes;
	u32 size, done; /* @done may go past @size */
};

/* Past the end, this returns 0. */
static __always_inline u8 take_byte(struct cursor *code)
{
	return code->done++ < code->size ? code->bytes[code->done - 1] : 0;
}

static __always_inline s32 take_long(struct cursor *code, u32 size)
{
	const u8 *bytes = code->bytes + sfu_min(code->done, code->size);

	code->done += size;
	if (code->done > code->size)
		return 0;
	return size == 2 ? sfu_le16(bytes) : sfu_le32(bytes);
}

/*
 * The operands of each opcode:
 *   .  none          b z  an immediate of 1 byte, or of 2 or 4
 *   m  ModRM, writing no general register;  M  the same with 1 more byte
 *   e  ModRM, writing r/m;  E, Z  the same with 1, or 2 or 4, more bytes
 *   g  ModRM, writing reg;  G, Y  likewise
 *   x  ModRM, writing both  ?  not understood
 */
static const char one_byte_forms[16][17] = {
	"eeggbz??eeggbz??", /* 0x00 */
	"eeggbz??eeggbz??", /* 0x10 */
	"eeggbz??eeggbz??", /* 0x20 */
	"eeggbz??mmmmbz??", /* 0x30 */
	"????????????????", /* 0x40 */
	"................", /* 0x50 */
	"???g????zYbG????", /* 0x60 */
	"bbbbbbbbbbbbbbbb", /* 0x70 */
	"EZ?Emmxxeeggeg?e", /* 0x80 */
	"..........?.....", /* 0x90 */
	"????....bz......", /* 0xa0 */
	"bbbbbbbbzzzzzzzz", /* 0xb0 */
	"EE?.??EZ?.??.???", /* 0xc0 */
	"eeee???.mmmmmmmm", /* 0xd0 */
	"bbbb????zz?b????", /* 0xe0 */
	"????..ee......ee", /* 0xf0 */
};

static const char two_byte_forms[16][17] = {
	"?m???.?????.?m.M", /* 0x00 */
	"mmmmmmmmmmmmmmmm", /* 0x10 */
	"????????mmmmggmm", /* 0x20 */
	"?.??????????????", /* 0x30 */
	"gggggggggggggggg", /* 0x40 */
	"gmmmmmmmmmmmmmmm", /* 0x50 */
	"mmmmmmmmmmmmmmmm", /* 0x60 */
	"MMMMmmm.????mmem", /* 0x70 */
	"zzzzzzzzzzzzzzzz", /* 0x80 */
	"eeeeeeeeeeeeeeee", /* 0x90 */
	"??.mEe?????eEemg", /* 0xa0 */
	"ee?e??ggg?Eegggg", /* 0xb0 */
	"xxMmMGMe........", /* 0xc0 */
	"mmmmmmmgmmmmmmmm", /* 0xd0 */
	"mmmmmmmmmmmmmmmm", /* 0xe0 */
	"mmmmmmmmmmmmmmm?", /* 0xf0 */
};

static u8 decode_prefixes(struct cursor *code, struct x86_insn *insn)
{
	static const bool is_prefix[256] = {
		[0x26] = true, [0x2e] = true,	       [0x36] = true,
		[0x3e] = true, [0x64 ... 0x67] = true, [0xf0] = true,
		[0xf2] = true, [0xf3] = true,
	};
	u8 byte = take_byte(code);

	for (; is_prefix[byte]; byte = take_byte(code)) {
		insn->short_operands |= byte == 0x66;
		insn->repeats |= byte == 0xf3;
	}
	if ((byte & 0xf0) != 0x40)
		return byte;
	insn->rex = byte;
	insn->short_operands &= !(byte & 8);
	return take_byte(code);
}

/* Returns the opcode map. */
static u32 decode_vex(struct cursor *code, u8 kind, struct x86_insn *insn)
{
	u8 first = take_byte(code);
	u8 second = kind == 0xc5 ? first : take_byte(code);

	if (kind == 0x62)
		take_byte(code);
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
		return one_byte_forms[low / 16][low % 16];
	case 1:
		if (low == 0x7e && insn->repeats)
			return 'm';
		/* Mask registers and AVX-512 conversions reuse these. */
		if (insn->is_vector && (low >> 4 == 4 || low >> 4 == 9))
			return low == 0x93 ? 'g' : 'm';
		if (insn->is_vector && (low | 3) == 0x7b)
			return low < 0x7a && insn->vex_prefix >= 2 ? 'g' : 'm';
		return two_byte_forms[low / 16][low % 16];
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
	    (byte == 0x8f && code->done < code->size &&
	     code->bytes[code->done] & 0x18)) {
		map = decode_vex(code, byte, insn) ?: 31;
		byte = take_byte(code);
	} else if (byte == 0x0f) {
		map = 1;
		byte = take_byte(code);
		if (byte == 0x38 || byte == 0x3a) {
			map = byte == 0x38 ? 2 : 3;
			byte = take_byte(code);
		}
	}
	insn->opcode = map << 8 | byte;
}

static void decode_modrm(struct cursor *code, struct x86_insn *insn)
{
	u8 modrm = take_byte(code), mod = modrm >> 6, base = modrm & 7;

	insn->reg = (modrm >> 3 & 7) | (insn->rex & 4) << 1;
	insn->rm_is_register = mod == 3;
	if (mod != 3 && base == X86_SP) {
		u8 sib = take_byte(code);
		u8 index = (sib >> 3 & 7) | (insn->rex & 2) << 2;

		insn->index = index == X86_SP ? -1 : index;
		insn->scale = sib >> 6;
		base = sib & 7;
	}
	insn->rm = base | (insn->rex & 1) << 3;
	insn->base = mod == 3 || (!mod && base == X86_BP) ? -1 : insn->rm;
	if (mod == 1)
		insn->displacement = (s8)take_byte(code);
	else if (mod == 2 || (!mod && base == X86_BP))
		insn->displacement = take_long(code, 4);
}

static bool only_reads(const struct x86_insn *insn)
{
	u8 operation = insn->reg & 7;

	if ((insn->opcode | 3) == 0x83)
		return operation == 7;
	if ((insn->opcode | 1) == 0xf7)
		return operation != 2 && operation != 3;
	return insn->opcode == 0x1ba && operation == 4;
}

u32 sfu_x86_parse(const u8 *bytes, u32 size, struct x86_insn *insn)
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
	struct cursor cursor = { bytes, sfu_min(size, X86_MAX_INSN_SIZE) };
	struct cursor *code = &cursor;
	u8 form, has;

	*insn = (struct x86_insn){ .base = -1, .index = -1 };
	decode_opcode(code, insn);
	form = form_of(insn);
	has = meanings[form];
	if (has & MODRM)
		decode_modrm(code, insn);
	/* test is the only one of its group with an immediate. */
	if ((insn->opcode | 1) == 0xf7 && (insn->reg & 7) < 2)
		has |= insn->opcode == 0xf6 ? BYTE : WORD;
	insn->writes_reg = has & REG;
	insn->writes_rm = has & RM && !only_reads(insn);

	if (has & BYTE)
		insn->immediate = (s8)take_byte(code);
	else if ((insn->opcode | 7) == 0xbf && insn->rex & 8)
		code->done += 8;
	else if (has & WORD)
		insn->immediate = take_long(code, insn->short_operands ? 2 : 4);
	return form != '?' && code->done <= code->size ? code->done : 0;
}

/* Without a REX prefix, byte registers 4 to 7 are ah, ch, dh and bh. */
static u8 whole_register(const struct x86_insn *insn, u8 reg)
{
	u32 opcode = insn->opcode;
	bool bytes = (opcode < 0x100 && !(opcode & 1) && (opcode | 7) != 0xbf) ||
		     (opcode | 7) == 0xb7 || (opcode | 15) == 0x19f;

	return bytes && !insn->rex && !insn->is_vector ? reg & 3 : reg;
}

/* A mask of the registers that @insn may write without naming them in ModRM. */
static u32 implicit_writes(const struct x86_insn *insn)
{
	u8 in_opcode = sfu_x86_register_in_opcode(insn);

	switch (insn->opcode) {
	case 0x00 ... 0x37: /* arithmetic on the accumulator */
		return insn->opcode & 4 ? 1 << X86_AX : 0;
	case 0x90 ... 0x97: /* xchg */
		return 1 << X86_AX | 1 << in_opcode;
	case 0x98: /* cdqe */
	case 0x9f: /* lahf */
	case 0xd7: /* xlat */
	case 0xdf: /* fnstsw */
	case 0x1b0 ... 0x1b1: /* cmpxchg */
		return 1 << X86_AX;
	case 0x99: /* cqo */
		return 1 << X86_DX;
	case 0xa4 ... 0xa7: /* movs, cmps */
	case 0xaa ... 0xab: /* stos */
	case 0xae ... 0xaf: /* scas */
		return 1 << X86_CX | 1 << X86_SI | 1 << X86_DI;
	case 0xac ... 0xad: /* lods */
		return 1 << X86_AX | 1 << X86_CX | 1 << X86_SI;
	case 0xb0 ... 0xbf: /* mov */
		return 1 << whole_register(insn, in_opcode);
	case 0xe0 ... 0xe2: /* loop */
	case 0x360 ... 0x363: /* pcmpistri */
		return 1 << X86_CX;
	case 0xf6 ... 0xf7: /* mul, div */
		return insn->reg & 4 ? 1 << X86_AX | 1 << X86_DX : 0;
	case 0x101: /* xgetbv, rdtscp */
	case 0x131: /* rdtsc */
	case 0x1c7: /* cmpxchg16b */
		return 1 << X86_AX | 1 << X86_CX | 1 << X86_DX;
	case 0x105: /* syscall */
		return 1 << X86_AX | 1 << X86_CX | 1 << X86_R11;
	case 0x1a2: /* cpuid */
		return 1 << X86_AX | 1 << X86_CX | 1 << X86_DX | 1 << X86_BX;
	case 0x1c8 ... 0x1cf: /* bswap */
		return 1 << in_opcode;
	case 0x2f3: /* blsr */
	case 0x2f6: /* mulx */
		return insn->is_vector ? 1 << insn->vex_register : 0;
	default:
		return 0;
	}
}

u32 sfu_x86_written_registers(const struct x86_insn *insn)
{
	u32 mask = implicit_writes(insn);

	if (insn->writes_rm && insn->rm_is_register)
		mask |= 1 << whole_register(insn, insn->rm);
	if (insn->writes_reg && insn->opcode != 0x2f3)
		mask |= 1 << whole_register(insn, insn->reg);
	return mask;
}
