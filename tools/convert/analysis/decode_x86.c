// SPDX-License-Identifier: GPL-2.0-only
/* What an x86-64 instruction does to the frame and to the flow of control. */
#include <string.h>

#include "decode.h"
#include "parse_x86.h"

static const u8 dwarf_numbers[16] = { 0, 2, 1,	3,  7,	6,  4,	5,
				      8, 9, 10, 11, 12, 13, 14, 15 };

static struct value get(const struct frame_state *state, int reg)
{
	return reg < 0 ? unknown_value : state->registers[dwarf_numbers[reg]];
}

static void set(struct frame_state *state, u8 reg, struct value value)
{
	frame_set(state, dwarf_numbers[reg], value);
}

static void overwrite(struct frame_state *state, u8 reg)
{
	set(state, reg, unknown_value);
}

static struct value address_of(const struct x86_insn *insn,
			       const struct frame_state *state)
{
	return value_add(get(state, insn->base), insn->displacement);
}

static struct value get_rm(const struct x86_insn *insn,
			   const struct frame_state *state)
{
	return insn->rm_is_register ?
		       get(state, insn->rm) :
		       frame_read(state, address_of(insn, state));
}

static void set_rm(const struct x86_insn *insn, struct frame_state *state,
		   struct value value)
{
	if (insn->rm_is_register)
		set(state, insn->rm, value);
	else
		frame_write(state, address_of(insn, state), value);
}

static void push(struct frame_state *state, struct value value)
{
	struct value sp = value_add(get(state, RSP), -8);

	set(state, RSP, sp);
	frame_write(state, sp, value);
}

static struct value pop(struct frame_state *state)
{
	struct value value = frame_read(state, get(state, RSP));

	set(state, RSP, value_add(get(state, RSP), 8));
	return value;
}

/* Tracks 64-bit cmp, xchg, mov, lea, add and sub. False for anything else. */
static bool track_pointer(const struct x86_insn *insn, struct frame_state *state)
{
	u8 operation = insn->reg & 7;
	struct value value;

	switch (insn->opcode) {
	case 0x39:
	case 0x3b:
		if (insn->rm_is_register &&
		    (insn->reg == RSP) != (insn->rm == RSP))
			state->compared =
				dwarf_numbers[insn->reg ^ insn->rm ^ RSP] + 1;
		return true;
	case 0x87:
		value = get_rm(insn, state);
		set_rm(insn, state, get(state, insn->reg));
		set(state, insn->reg, value);
		return true;
	case 0x89:
		set_rm(insn, state, get(state, insn->reg));
		return true;
	case 0x8b:
		set(state, insn->reg, get_rm(insn, state));
		return true;
	case 0x8d:
		set(state, insn->reg, address_of(insn, state));
		return true;
	case 0x81:
	case 0x83:
		if (operation != 0 && operation != 5)
			return false;
		set_rm(insn, state,
		       value_add(get_rm(insn, state), operation ?
							      -insn->immediate :
							      insn->immediate));
		return true;
	default:
		return false;
	}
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
	u8 in_opcode = (insn->opcode & 7) | (insn->rex & 1) << 3;

	switch (insn->opcode) {
	case 0x00 ... 0x37: /* arithmetic on the accumulator */
		return insn->opcode & 4 ? 1 << RAX : 0;
	case 0x90 ... 0x97: /* xchg */
		return 1 << RAX | 1 << in_opcode;
	case 0x98: /* cdqe */
	case 0x9f: /* lahf */
	case 0xd7: /* xlat */
	case 0xdf: /* fnstsw */
	case 0x1b0 ... 0x1b1: /* cmpxchg */
		return 1 << RAX;
	case 0x99: /* cqo */
		return 1 << RDX;
	case 0xa4 ... 0xa7: /* movs, cmps */
	case 0xaa ... 0xab: /* stos */
	case 0xae ... 0xaf: /* scas */
		return 1 << RCX | 1 << RSI | 1 << RDI;
	case 0xac ... 0xad: /* lods */
		return 1 << RAX | 1 << RCX | 1 << RSI;
	case 0xb0 ... 0xbf: /* mov */
		return 1 << whole_register(insn, in_opcode);
	case 0xe0 ... 0xe2: /* loop */
	case 0x360 ... 0x363: /* pcmpistri */
		return 1 << RCX;
	case 0xf6 ... 0xf7: /* mul, div */
		return insn->reg & 4 ? 1 << RAX | 1 << RDX : 0;
	case 0x101: /* xgetbv, rdtscp */
	case 0x131: /* rdtsc */
	case 0x1c7: /* cmpxchg16b */
		return 1 << RAX | 1 << RCX | 1 << RDX;
	case 0x105: /* syscall */
		return 1 << RAX | 1 << RCX | 1 << R11;
	case 0x1a2: /* cpuid */
		return 1 << RAX | 1 << RCX | 1 << RDX | 1 << RBX;
	case 0x1c8 ... 0x1cf: /* bswap */
		return 1 << in_opcode;
	case 0x2f3: /* blsr */
	case 0x2f6: /* mulx */
		return insn->is_vector ? 1 << insn->vex_register : 0;
	default:
		return 0;
	}
}

static void track_writes(const struct x86_insn *insn, struct frame_state *state)
{
	u32 mask;

	if (insn->rex & 8 && track_pointer(insn, state))
		return;
	for (mask = implicit_writes(insn); mask; mask &= mask - 1)
		overwrite(state, __builtin_ctz(mask));
	if (only_reads(insn))
		return;
	if (insn->writes_rm && insn->rm_is_register)
		overwrite(state, whole_register(insn, insn->rm));
	/* A narrower store may lie right beside a saved register. */
	else if (insn->writes_rm && insn->rex & 8 &&
		 !((insn->opcode | 2) == 0x83 && !insn->immediate &&
		   (insn->reg & 7) == 1)) /* "or $0" only probes the stack */
		set_rm(insn, state, unknown_value);
	if (insn->writes_reg && insn->opcode != 0x2f3)
		overwrite(state, whole_register(insn, insn->reg));
}

static void apply_group_ff(const struct x86_insn *insn,
			   struct frame_state *state,
			   struct insn_effect *effect)
{
	static const int kinds[8] = { INSN_NEXT,	  INSN_NEXT,
				      INSN_CALL,	  INSN_UNKNOWN,
				      INSN_COMPUTED_JUMP, INSN_UNKNOWN,
				      INSN_NEXT,	  INSN_UNKNOWN };
	u8 operation = insn->reg & 7;

	effect->kind = kinds[operation];
	effect->destination = get_rm(insn, state);
	if (operation < 2)
		track_writes(insn, state);
	else if (operation == 6)
		push(state, get_rm(insn, state));
}

/* Tracks push, pop and leave. False for any other instruction. */
static bool track_stack(const struct x86_insn *insn, struct frame_state *state)
{
	u8 in_opcode = (insn->opcode & 7) | (insn->rex & 1) << 3;

	switch (insn->opcode) {
	case 0x50 ... 0x57:
		push(state, get(state, in_opcode));
		return true;
	case 0x58 ... 0x5f:
		set(state, in_opcode, pop(state));
		return true;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(state, unknown_value);
		return true;
	case 0x8f:
		set_rm(insn, state, pop(state));
		return true;
	case 0x9d:
		pop(state);
		return true;
	case 0xc9:
		set(state, RSP, get(state, RBP));
		set(state, RBP, pop(state));
		return true;
	default:
		return false;
	}
}

static int kind_of(const struct x86_insn *insn)
{
	switch (insn->opcode) {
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
	case 0x90:
		return insn->rex & 1 ? INSN_NEXT : INSN_PADDING;
	case 0x11f:
		return INSN_PADDING;
	default:
		return INSN_NEXT;
	}
}

struct insn_effect decode_insn_x86(const u8 *code, u32 size, u64 address,
				   struct frame_state *state)
{
	static const u8 sigreturn[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 5 };
	struct cursor cursor = cursor_over(code, size, address);
	struct insn_effect effect = { INSN_UNKNOWN };
	struct x86_insn insn;

	/* Give up on a signal trampoline, which is not a function. */
	if (!parse_x86(&cursor, &insn) ||
	    (size >= sizeof(sigreturn) &&
	     !memcmp(code, sigreturn, sizeof(sigreturn))))
		return effect;
	effect.size = cursor.next - code;
	effect.kind = kind_of(&insn);
	effect.clears_fp = (insn.opcode | 2) == 0x33 && insn.rm_is_register &&
			   insn.rm == RBP && insn.reg == RBP;
	effect.if_equal = insn.opcode == 0x74 || insn.opcode == 0x184;
	effect.if_unequal = insn.opcode == 0x75 || insn.opcode == 0x185;
	if (effect.kind >= INSN_CALL && effect.kind <= INSN_JUMP)
		effect.target = address + effect.size + insn.immediate;
	if (effect.kind == INSN_RETURN)
		effect.destination = pop(state);
	else if (insn.opcode == 0xff)
		apply_group_ff(&insn, state, &effect);
	else if (effect.kind != INSN_PADDING && !track_stack(&insn, state))
		track_writes(&insn, state);
	return effect;
}
