// SPDX-License-Identifier: GPL-2.0-only
/* The emulator's registers, memory and choice of path. */
#include <sfu/x86_insn.h>

#include "emulate.h"

#define COST_INSTRUCTION 130
#define COST_FETCH 80
#define COST_STORE 8 /* of looking at one, for a load */
#define CODE_PAGE 4096
/* The memory that counts as stack, around the frame's sp. */
#define STACK_BELOW 8192
#define STACK_ABOVE (1 << 20)

static void rewind(struct sfu_emulator *e)
{
	e->pc = e->w->pc;
	e->direct_target = SFU_UNKNOWN;
	e->has_branched = false;
	e->written = 0;
	e->nr_stores = 0;
	e->dropped_low = U64_MAX;
	e->dropped_high = 0;
}

void sfu_emulator_start(struct sfu_emulator *e, struct sfu_walker *w, u64 start,
			u64 size, u32 max_instructions)
{
	e->w = w;
	e->start = start;
	e->size = size;
	e->left = max_instructions;
	e->flipped = 0;
	e->code_at = 0;
	e->code_size = 0;
	rewind(e);
}

bool sfu_emulator_restart(struct sfu_emulator *e)
{
	bool has_other_path = e->has_branched && e->left;

	rewind(e);
	return has_other_path;
}

u64 sfu_emulator_get(struct sfu_emulator *e, u8 reg)
{
	struct sfu_walker *w = e->w;
	enum sfu_arch arch = sfu_env_arch(w->env);
	u8 number = arch == SFU_X86_64 ? sfu_x86_dwarf_number(reg) : reg;
	u64 value;

	if (e->written >> reg & 1)
		return e->registers[reg];
	if (number == sfu_sp_register(arch))
		return w->sp;
	if (number == sfu_fp_register(arch))
		return sfu_walker_read_fp(w) ? w->fp : SFU_UNKNOWN;
	return w->interrupted && sfu_live_register(w, number, &value) ==
					 SFU_GO_ON ?
		       value :
		       SFU_UNKNOWN;
}

u64 sfu_emulator_sp(struct sfu_emulator *e)
{
	return sfu_emulator_get(e, sfu_is_x86(e->w) ? X86_SP : SFU_ARM64_SP);
}

u64 sfu_emulator_fp(struct sfu_emulator *e)
{
	return sfu_emulator_get(e, sfu_is_x86(e->w) ? X86_BP : SFU_ARM64_FP);
}

void sfu_emulator_forget(struct sfu_emulator *e, u32 registers)
{
	for (; registers; registers &= registers - 1)
		sfu_emulator_set(e, __builtin_ctz(registers), SFU_UNKNOWN);
}

static bool is_stack(const struct sfu_emulator *e, u64 address)
{
	return address - (e->w->sp - STACK_BELOW) < STACK_BELOW + STACK_ABOVE &&
	       !(address & 7);
}

void sfu_emulator_store(struct sfu_emulator *e, u64 address, u64 value)
{
	if (!is_stack(e, address))
		return;
	if (e->nr_stores < SFU_MAX_STORES) {
		e->stores[e->nr_stores].address = address;
		e->stores[e->nr_stores++].value = value;
		return;
	}
	e->dropped_low = sfu_min(e->dropped_low, address);
	e->dropped_high = sfu_max(e->dropped_high, address);
}

u64 sfu_emulator_load(struct sfu_emulator *e, u64 address)
{
	u32 i = e->nr_stores;
	u64 value;

	if (!is_stack(e, address) ||
	    (address >= e->dropped_low && address <= e->dropped_high))
		return SFU_UNKNOWN;
	sfu_env_spend(e->w->env, i * COST_STORE);
	while (i--)
		if (e->stores[i].address == address)
			return e->stores[i].value;
	/* A missing page below sp is not worth a wait. */
	if (address < e->w->sp ? sfu_env_read(e->w->env, address, &value) :
				 sfu_walker_read(e->w, address, &value))
		return value;
	return SFU_UNKNOWN;
}

enum sfu_event sfu_emulator_jump(struct sfu_emulator *e, u64 target)
{
	e->pc = target;
	e->direct_target = target;
	return target - e->start < e->size ? SFU_EVENT_NEXT : SFU_EVENT_JUMP;
}

enum sfu_event sfu_emulator_branch(struct sfu_emulator *e, u64 target)
{
	u64 bit = 1ull << ((u32)e->pc * 0x9e3779b1u >> 26);

	if (target - e->start >= e->size)
		return SFU_EVENT_NEXT;
	e->has_branched = true;
	e->flipped ^= bit;
	if (!!(e->flipped & bit) == (target >= e->pc))
		e->pc = target;
	return SFU_EVENT_NEXT;
}

/* Returns how many bytes of code there are at pc. The next page may be missing. */
static u32 fetch(struct sfu_emulator *e)
{
	struct sfu_walker *w = e->w;
	u64 done = e->pc - e->code_at;
	u32 size = sizeof(e->code);

	if (done < e->code_size && e->code_size - done >= X86_MAX_INSN_SIZE)
		return e->code_size - done;
	sfu_env_spend(w->env, COST_FETCH);
	if (!sfu_env_copy(w->env, e->pc, e->code, size)) {
		size = sfu_min(size, CODE_PAGE - e->pc % CODE_PAGE);
		if (!sfu_env_copy(w->env, e->pc, e->code, size))
			size = 0;
	}
	e->code_at = e->pc;
	e->code_size = size;
	return size;
}

enum sfu_event sfu_emulate(struct sfu_emulator *e)
{
	const u8 *code;
	u32 size;

	if (!e->left || !sfu_env_spend(e->w->env, COST_INSTRUCTION)) {
		e->left = 0;
		return SFU_EVENT_STUCK;
	}
	e->left--;
	size = fetch(e);
	/* The remainder is for a processor that has mispredicted fetch(). */
	code = e->code + (e->pc - e->code_at) % sizeof(e->code);
	if (sfu_is_x86(e->w))
		return sfu_emulate_x86(e, code, size);
	return size < 4 ? SFU_EVENT_STUCK :
			  sfu_emulate_arm64(e, sfu_le32(code));
}

enum sfu_event sfu_emulate_to_exit(struct sfu_emulator *e)
{
	enum sfu_event event;

	do
		event = sfu_emulate(e);
	while (event <= SFU_EVENT_CALL);
	return event;
}

u64 sfu_emulator_tail_call(struct sfu_emulator *e, u64 *sp)
{
	u64 top = sfu_emulator_sp(e);

	*sp = sfu_plus(top, sfu_call_push(sfu_env_arch(e->w->env)));
	return sfu_is_x86(e->w) ? sfu_emulator_load(e, top) :
				  sfu_emulator_get(e, SFU_ARM64_LR);
}

void sfu_emulator_leave(struct sfu_emulator *e, u64 ra, u64 sp, u64 fp)
{
	sfu_walker_return(e->w, ra, sp);
	e->w->fp = fp == SFU_UNKNOWN ? 0 : fp;
	e->w->fp_slot = 0;
}
