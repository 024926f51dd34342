// SPDX-License-Identifier: GPL-2.0-only
/* What an x86-64 instruction does to rsp, rbp, rbx and the flow of control. */
#include <string.h>

#include "cfi/cursor.h"
#include "decode.h"

/* Register numbers as instructions encode them, which differ from DWARF's. */
#define RBX 3
#define RSP 4
#define RBP 5

/*
 * The operands of each opcode:
 *   .  none          b w z  an immediate of 1, 2, or 2 or 4 bytes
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
				     "EZ?Emmxxeeggeg??"
				     "..........?....."
				     "????....bz......"
				     "bbbbbbbbzzzzzzzz"
				     "EE?.??EZ?.??.???"
				     "eeee???.mmmmmmmm"
				     "bbbb????zz?b????"
				     "????..ee......ee";

static const char two_byte_forms[] = "?m???.?????.?m??"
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

struct instruction {
	u32 opcode; /* the opcode map's number is in bits 8 and up */
	char form;
	u8 rex;
	bool short_operands, repeats, is_vector;
	u8 reg, rm, vex_register;
	bool rm_is_register;
	int base; /* of a memory operand that is base + displacement, or -1 */
	s64 displacement, immediate;
};

static u8 decode_prefixes(struct cursor *code, struct instruction *insn)
{
	static const u8 prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
				       0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	u8 byte = cursor_fixed(code, 1);

	for (; memchr(prefixes, byte, sizeof(prefixes));
	     byte = cursor_fixed(code, 1)) {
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
static u32 decode_vex(struct cursor *code, u8 kind, struct instruction *insn)
{
	u8 first = cursor_fixed(code, 1);
	u8 second = kind == 0xc5 ? first : cursor_fixed(code, 1);

	if (kind == 0x62)
		cursor_fixed(code, 1);
	insn->is_vector = true;
	insn->rex = ~first >> 5 & (kind == 0xc5 ? 4 : 7);
	insn->vex_register = ~second >> 3 & 15;
	insn->repeats = (second & 3) == 2;
	return kind == 0xc5 ? 1 : first & (kind == 0x62 ? 7 : 31);
}

static char form_of(const struct instruction *insn)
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
		return two_byte_forms[low];
	case 2:
		return low >= 0xf0 ? 'g' : 'm';
	case 3:
		return low >= 0x14 && low <= 0x17 ? 'E' :
		       low == 0xf0		  ? 'G' :
						    'M';
	default:
		return '?';
	}
}

static void decode_opcode(struct cursor *code, struct instruction *insn)
{
	u8 byte = decode_prefixes(code, insn);
	u32 map = 0;

	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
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
	insn->form = form_of(insn);
}

static void decode_modrm(struct cursor *code, struct instruction *insn)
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

static bool decode(struct cursor *code, struct instruction *insn)
{
	decode_opcode(code, insn);
	if (strchr("mMeEZgGYx", insn->form))
		decode_modrm(code, insn);
	/* test is the only one of its group with an immediate. */
	if ((insn->opcode | 1) == 0xf7 && (insn->reg & 7) < 2)
		insn->form = insn->opcode == 0xf6 ? 'E' : 'Z';

	if (strchr("bMEG", insn->form))
		insn->immediate = (s8)cursor_fixed(code, 1);
	else if ((insn->opcode | 7) == 0xbf && insn->rex & 8)
		cursor_fixed(code, 8);
	else if (strchr("zZY", insn->form))
		insn->immediate =
			(s32)cursor_fixed(code, insn->short_operands ? 2 : 4);
	return insn->form != '?' && !code->failed;
}

static s32 distance_of(const struct frame_state *state, int reg)
{
	if (reg == RSP)
		return state->sp;
	return reg == RBP ? state->fp : UNKNOWN_DISTANCE;
}

static void set_distance(struct frame_state *state, u8 reg, s32 distance)
{
	if (reg == RSP) {
		state->sp = distance;
	} else if (reg == RBP) {
		frame_overwrite(state, SLOT_FP);
		state->fp = distance;
	} else if (reg == RBX) {
		frame_overwrite(state, SLOT_RBX);
	}
}

static void overwrite(struct frame_state *state, u8 reg)
{
	set_distance(state, reg, UNKNOWN_DISTANCE);
}

static void store(struct frame_state *state, int reg, s32 distance)
{
	if (reg == RBP || reg == RBX)
		frame_save(state, reg == RBP ? SLOT_FP : SLOT_RBX, distance);
}

static void load(struct frame_state *state, int reg, s32 distance)
{
	if (reg == RBP || reg == RBX)
		frame_restore(state, reg == RBP ? SLOT_FP : SLOT_RBX, distance);
	else if (reg == RSP)
		overwrite(state, RSP);
}

static void push(struct frame_state *state, int reg)
{
	state->sp = distance_add(state->sp, 8);
	store(state, reg, state->sp);
}

static void pop(struct frame_state *state, int reg)
{
	s32 distance = state->sp;

	state->sp = distance_add(distance, -8);
	load(state, reg, distance);
}

/* Tracks 64-bit mov, lea, add and sub. False for any other instruction. */
static bool track_pointer(const struct instruction *insn,
			  struct frame_state *state)
{
	s32 memory = distance_add(distance_of(state, insn->base),
				  -insn->displacement);
	bool direct = insn->rm_is_register;
	u8 operation = insn->reg & 7;

	if (insn->opcode == 0x89 && direct)
		set_distance(state, insn->rm, distance_of(state, insn->reg));
	else if (insn->opcode == 0x89)
		store(state, insn->reg, memory);
	else if (insn->opcode == 0x8b && direct)
		set_distance(state, insn->reg, distance_of(state, insn->rm));
	else if (insn->opcode == 0x8b)
		load(state, insn->reg, memory);
	else if (insn->opcode == 0x8d)
		set_distance(state, insn->reg, memory);
	else if ((insn->opcode | 2) == 0x83 && direct &&
		 (operation == 0 || operation == 5))
		set_distance(state, insn->rm,
			     distance_add(distance_of(state, insn->rm),
					  operation ? insn->immediate :
						      -insn->immediate));
	else
		return false;
	return true;
}

static bool only_reads(const struct instruction *insn)
{
	u8 operation = insn->reg & 7;

	if ((insn->opcode | 3) == 0x83)
		return operation == 7;
	if ((insn->opcode | 1) == 0xf7)
		return operation != 2 && operation != 3;
	return insn->opcode == 0x1ba && operation == 4;
}

/* Without a REX prefix, byte registers 4 to 7 are ah, ch, dh and bh. */
static u8 whole_register(const struct instruction *insn, u8 reg)
{
	u32 opcode = insn->opcode;
	bool bytes = (opcode < 0x100 && !(opcode & 1) && (opcode | 7) != 0xbf) ||
		     (opcode | 7) == 0xb7 || (opcode | 15) == 0x19f;

	return bytes && !insn->rex && !insn->is_vector ? reg & 3 : reg;
}

static void track_writes(const struct instruction *insn,
			 struct frame_state *state)
{
	u32 opcode = insn->opcode;
	u8 in_opcode = (opcode & 7) | (insn->rex & 1) << 3;

	if ((insn->rex & 8 && track_pointer(insn, state)) || only_reads(insn))
		return;
	if ((opcode | 2) == 0x33 && insn->rm_is_register && insn->rm == RBP &&
	    insn->reg == RBP)
		frame_clear_fp(state);
	if (strchr("eEZx", insn->form) && insn->rm_is_register)
		overwrite(state, whole_register(insn, insn->rm));
	if (strchr("gGYx", insn->form))
		overwrite(state, opcode == 0x2f3 ?
					 insn->vex_register :
					 whole_register(insn, insn->reg));
	if (opcode == 0x2f6 && insn->is_vector)
		overwrite(state, insn->vex_register);
	if ((opcode | 15) == 0xbf)
		overwrite(state, whole_register(insn, in_opcode));
	if ((opcode | 7) == 0x97 || (opcode | 7) == 0x1cf)
		overwrite(state, in_opcode);
	if (opcode == 0x1a2) /* cpuid */
		overwrite(state, RBX);
}

static int apply_group_ff(const struct instruction *insn,
			  struct frame_state *state)
{
	static const int kinds[8] = { INSN_NEXT,	  INSN_NEXT,
				      INSN_CALL,	  INSN_UNKNOWN,
				      INSN_COMPUTED_JUMP, INSN_UNKNOWN,
				      INSN_NEXT,	  INSN_UNKNOWN };
	u8 operation = insn->reg & 7;

	if (operation < 2)
		track_writes(insn, state);
	else if (operation == 6)
		push(state, -1);
	return kinds[operation];
}

static int apply(const struct instruction *insn, struct frame_state *state)
{
	u8 in_opcode = (insn->opcode & 7) | (insn->rex & 1) << 3;

	switch (insn->opcode) {
	case 0x50 ... 0x57:
		push(state, in_opcode);
		break;
	case 0x58 ... 0x5f:
		pop(state, in_opcode);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(state, -1);
		break;
	case 0x9d:
		pop(state, -1);
		break;
	case 0xc9: /* leave */
		state->sp = state->fp;
		pop(state, RBP);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return INSN_BRANCH;
	case 0xe9:
	case 0xeb:
		return INSN_JUMP;
	case 0xe8:
		/* A call of the next instruction is a way to push its address. */
		return insn->immediate ? INSN_CALL : INSN_UNKNOWN;
	case 0xc3:
		return INSN_RETURN;
	case 0xcc:
	case 0xf4:
	case 0x10b:
		return INSN_TRAP;
	case 0xff:
		return apply_group_ff(insn, state);
	case 0x90:
	case 0x11f:
		return INSN_PADDING;
	default:
		track_writes(insn, state);
	}
	return INSN_NEXT;
}

struct insn_effect decode_insn_x86(const u8 *code, u32 size, u64 address,
				   struct frame_state *state)
{
	static const u8 sigreturn[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 5 };
	struct cursor cursor = cursor_over(code, size, address);
	struct insn_effect effect = { INSN_UNKNOWN, 0, 0 };
	struct instruction insn = { .base = -1 };

	/* Give up on a signal trampoline, which is not a function. */
	if (!decode(&cursor, &insn) ||
	    (size >= sizeof(sigreturn) &&
	     !memcmp(code, sigreturn, sizeof(sigreturn))))
		return effect;
	effect.size = cursor.next - code;
	effect.kind = apply(&insn, state);
	if (effect.kind >= INSN_CALL && effect.kind <= INSN_JUMP &&
	    insn.opcode != 0xff)
		effect.target = address + effect.size + insn.immediate;
	return effect;
}
