// SPDX-License-Identifier: GPL-2.0-only
/* What an x86-64 instruction does to the emulator. */
#include <sfu/x86_insn.h>

#include "emulate.h"

#define CALLER_SAVED 0x0fc7
#define RET_AND_POP 0xc2
#define COST_PARSE 180
#define COST_BYTE 12

static u64 sum(u64 a, u64 b, u8 shift)
{
	return b == SFU_UNKNOWN ? b : sfu_plus(a, b << shift);
}

static u64 address_of(struct sfu_emulator *e, const struct x86_insn *insn)
{
	u64 address = insn->base < 0 ? SFU_UNKNOWN :
				       sfu_emulator_get(e, insn->base);

	if (insn->index >= 0)
		address = sum(address, sfu_emulator_get(e, insn->index),
			      insn->scale);
	return sfu_plus(address, insn->displacement);
}

static u64 get_rm(struct sfu_emulator *e, const struct x86_insn *insn)
{
	return insn->rm_is_register ? sfu_emulator_get(e, insn->rm) :
				      sfu_emulator_load(e, address_of(e, insn));
}

static void set_rm(struct sfu_emulator *e, const struct x86_insn *insn,
		   u64 value)
{
	if (insn->rm_is_register)
		sfu_emulator_set(e, insn->rm, value);
	else
		sfu_emulator_store(e, address_of(e, insn), value);
}

static void push(struct sfu_emulator *e, u64 value)
{
	u64 sp = sfu_plus(sfu_emulator_get(e, X86_SP), -8);

	sfu_emulator_set(e, X86_SP, sp);
	sfu_emulator_store(e, sp, value);
}

static u64 pop(struct sfu_emulator *e, u32 more)
{
	u64 sp = sfu_emulator_get(e, X86_SP);

	sfu_emulator_set(e, X86_SP, sfu_plus(sp, 8 + more));
	return sfu_emulator_load(e, sp);
}

/* add, and, sub. False for the others of their group. */
static bool with_immediate(struct sfu_emulator *e, const struct x86_insn *insn)
{
	s64 immediate = insn->immediate;
	u8 operation = insn->reg & 7;
	u64 value;

	if (!insn->rm_is_register || !(0x31 >> operation & 1))
		return false;
	value = sfu_emulator_get(e, insn->rm);
	if (operation != 4)
		value = sfu_plus(value, operation ? -immediate : immediate);
	else if (value != SFU_UNKNOWN)
		value &= immediate;
	sfu_emulator_set(e, insn->rm, value);
	return true;
}

/* False for an instruction that does not just move or offset 64 bits. */
static bool move_pointer(struct sfu_emulator *e, const struct x86_insn *insn)
{
	switch (insn->rex & 8 ? insn->opcode : 0) {
	case 0x03:
		sfu_emulator_set(e, insn->reg,
				 sum(sfu_emulator_get(e, insn->reg),
				     get_rm(e, insn), 0));
		return true;
	case 0x81:
	case 0x83:
		return with_immediate(e, insn);
	case 0x89:
		set_rm(e, insn, sfu_emulator_get(e, insn->reg));
		return true;
	case 0x8b:
		sfu_emulator_set(e, insn->reg, get_rm(e, insn));
		return true;
	case 0x8d:
		sfu_emulator_set(e, insn->reg, address_of(e, insn));
		return true;
	case 0xc7:
		set_rm(e, insn, (s64)insn->immediate);
		return true;
	default:
		return false;
	}
}

static enum sfu_event call(struct sfu_emulator *e)
{
	sfu_emulator_forget(e, CALLER_SAVED);
	return SFU_EVENT_CALL;
}

static enum sfu_event group_ff(struct sfu_emulator *e,
			       const struct x86_insn *insn)
{
	switch (insn->reg & 7) {
	case 0: /* inc */
	case 1: /* dec */
		sfu_emulator_forget(e, sfu_x86_written_registers(insn));
		return SFU_EVENT_NEXT;
	case 2:
		return call(e);
	case 4:
		e->pc = get_rm(e, insn);
		return insn->index < 0 ? SFU_EVENT_JUMP : SFU_EVENT_SWITCH;
	case 6:
		push(e, get_rm(e, insn));
		return SFU_EVENT_NEXT;
	default:
		return SFU_EVENT_STUCK;
	}
}

static void execute(struct sfu_emulator *e, const struct x86_insn *insn)
{
	u8 in_opcode = sfu_x86_register_in_opcode(insn);

	switch (insn->opcode) {
	case 0x50 ... 0x57:
		push(e, sfu_emulator_get(e, in_opcode));
		break;
	case 0x58 ... 0x5f:
		sfu_emulator_set(e, in_opcode, pop(e, 0));
		break;
	case 0x68:
	case 0x6a:
	case 0x9c: /* pushf */
		push(e, (s64)insn->immediate);
		break;
	case 0x8f:
		set_rm(e, insn, pop(e, 0));
		break;
	case 0x90: /* nop, which is an exchange of rax with itself */
		break;
	case 0x9d: /* popf */
		pop(e, 0);
		break;
	case 0xc9: /* leave */
		sfu_emulator_set(e, X86_SP, sfu_emulator_get(e, X86_BP));
		sfu_emulator_set(e, X86_BP, pop(e, 0));
		break;
	default:
		if (!move_pointer(e, insn))
			sfu_emulator_forget(e, sfu_x86_written_registers(insn));
	}
}

enum sfu_event sfu_emulate_x86(struct sfu_emulator *e, const u8 *code, u32 size)
{
	struct x86_insn insn SFU_UNINITIALISED;

	if (size >= 3 && *code == RET_AND_POP) {
		e->pc = pop(e, sfu_le16(code + 1));
		return SFU_EVENT_RETURN;
	}
	size = sfu_x86_parse(code, size, &insn);
	sfu_env_spend(e->w->env,
		      COST_PARSE + COST_BYTE * (size ?: X86_MAX_INSN_SIZE));
	if (!size)
		return SFU_EVENT_STUCK;
	e->pc += size;
	switch (insn.opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		return sfu_emulator_branch(e, e->pc + insn.immediate);
	case 0xe9:
	case 0xeb:
		return sfu_emulator_jump(e, e->pc + insn.immediate);
	case 0xe8:
		if (insn.immediate)
			return call(e);
		/* A call of the next instruction is a way to push its address. */
		push(e, e->pc);
		return SFU_EVENT_NEXT;
	case 0xc3:
		e->pc = pop(e, 0);
		return SFU_EVENT_RETURN;
	case 0xb8 ... 0xbf: /* mov, perhaps of the target of a far jump */
		sfu_emulator_set(e, sfu_x86_register_in_opcode(&insn),
				 insn.rex & 8 ? sfu_le64(code + size - 8) :
						SFU_UNKNOWN);
		return SFU_EVENT_NEXT;
	case 0xff:
		return group_ff(e, &insn);
	case 0xcc: /* int3 */
	case 0xf4: /* hlt */
	case 0x10b: /* ud2 */
		return SFU_EVENT_STUCK;
	default:
		execute(e, &insn);
		return SFU_EVENT_NEXT;
	}
}
