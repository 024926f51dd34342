// SPDX-License-Identifier: GPL-2.0-only
/* What an x86-64 instruction does to the frame and to the flow of control. */
#include <string.h>

#include <sfu/x86_insn.h>

#include "decode.h"

static struct value get(const struct frame_state *state, int reg)
{
	return reg < 0 ? unknown_value :
			 state->registers[sfu_x86_dwarf_number(reg)];
}

static void set(struct frame_state *state, u8 reg, struct value value)
{
	frame_set(state, sfu_x86_dwarf_number(reg), value);
}

static void overwrite(struct frame_state *state, u8 reg)
{
	set(state, reg, unknown_value);
}

static struct value address_of(const struct x86_insn *insn,
			       const struct frame_state *state)
{
	return value_add(get(state, insn->index < 0 ? insn->base : -1),
			 insn->displacement);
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
	struct value sp = value_add(get(state, X86_SP), -8);

	set(state, X86_SP, sp);
	frame_write(state, sp, value);
}

static struct value pop(struct frame_state *state)
{
	struct value value = frame_read(state, get(state, X86_SP));

	set(state, X86_SP, value_add(get(state, X86_SP), 8));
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
		    (insn->reg == X86_SP) != (insn->rm == X86_SP))
			state->compared = sfu_x86_dwarf_number(insn->reg ^
							       insn->rm ^
							       X86_SP) +
					  1;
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
		       value_add(get_rm(insn, state),
				 operation ? -(s64)insn->immediate :
					     insn->immediate));
		return true;
	default:
		return false;
	}
}

static void track_writes(const struct x86_insn *insn, struct frame_state *state)
{
	u32 mask;

	if (insn->rex & 8 && track_pointer(insn, state))
		return;
	for (mask = sfu_x86_written_registers(insn); mask; mask &= mask - 1)
		overwrite(state, __builtin_ctz(mask));
	/* A narrower store may lie right beside a saved register. */
	if (insn->writes_rm && !insn->rm_is_register && insn->rex & 8 &&
	    !((insn->opcode | 2) == 0x83 && !insn->immediate &&
	      (insn->reg & 7) == 1)) /* "or $0" only probes the stack */
		set_rm(insn, state, unknown_value);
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
	u8 in_opcode = sfu_x86_register_in_opcode(insn);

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
		set(state, X86_SP, get(state, X86_BP));
		set(state, X86_BP, pop(state));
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
	struct insn_effect effect = { INSN_UNKNOWN };
	struct x86_insn insn;
	u32 length = sfu_x86_parse(code, size, &insn);

	/* Give up on a signal trampoline, which is not a function. */
	if (!length || (size >= sizeof(sigreturn) &&
			!memcmp(code, sigreturn, sizeof(sigreturn))))
		return effect;
	effect.size = length;
	effect.kind = kind_of(&insn);
	effect.clears_fp = (insn.opcode | 2) == 0x33 && insn.rm_is_register &&
			   insn.rm == X86_BP && insn.reg == X86_BP;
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
