/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The emulator looks ahead from a frame's pc, to see where its code would return.
 * It follows only how addresses move between registers and the stack. It changes
 * nothing in the process, and reads only code and stack.
 *
 * It evaluates no condition, because every path through a function leaves it the
 * same way. A branch goes forwards the first time and the other way the next, so
 * that each loop is left, and so that a second run takes another path.
 */
#ifndef _SFU_RUNTIME_EMULATE_H
#define _SFU_RUNTIME_EMULATE_H

#include "../walker.h"

#define SFU_UNKNOWN U64_MAX
#define SFU_MAX_STORES 12

/* What an instruction has done. */
enum sfu_event {
	SFU_EVENT_NEXT,
	SFU_EVENT_CALL, /* and the callee has returned */
	SFU_EVENT_RETURN, /* pc is then the target, or SFU_UNKNOWN */
	SFU_EVENT_JUMP, /* likewise: a computed one, or one out of the range */
	SFU_EVENT_SWITCH, /* a jump through a table */
	SFU_EVENT_STUCK, /* a trap, code that is not understood, or no budget */
};

/* Registers have the numbers with which instructions encode them. */
struct sfu_emulator {
	struct sfu_walker *w;
	u64 pc;
	u64 direct_target; /* of the last direct jump, which is never a return */
	u64 start, size; /* the range of code in which it stays */
	u64 flipped; /* a bit for each branch, by a hash of its address */
	bool has_branched; /* in this run */
	u32 left; /* instructions, for all runs */
	u32 written; /* a bit for each register that is in @registers */
	u32 nr_stores, code_size;
	u64 dropped_low, dropped_high; /* span the stores that did not fit */
	u64 code_at;
	u64 registers[SFU_MAX_REGISTERS];
	struct {
		u64 address, value;
	} stores[SFU_MAX_STORES];
	u8 code[64];
};

static __always_inline u64 sfu_plus(u64 value, s64 offset)
{
	return value == SFU_UNKNOWN ? value : value + offset;
}

static __always_inline bool sfu_is_x86(const struct sfu_walker *w)
{
	return sfu_env_arch(w->env) == SFU_X86_64;
}

void sfu_emulator_start(struct sfu_emulator *e, struct sfu_walker *w, u64 start,
			u64 size, u32 max_instructions);
/* Makes each branch go backwards, or not at all, the first time. */
static inline void sfu_emulator_avoid_forwards(struct sfu_emulator *e)
{
	e->flipped = U64_MAX;
}

/* Goes back to the frame's pc. Returns false if no other path can be tried. */
bool sfu_emulator_restart(struct sfu_emulator *e);
enum sfu_event sfu_emulate(struct sfu_emulator *e);
/* Emulates until the event is neither SFU_EVENT_NEXT nor SFU_EVENT_CALL. */
enum sfu_event sfu_emulate_to_exit(struct sfu_emulator *e);

u64 sfu_emulator_sp(struct sfu_emulator *e);
u64 sfu_emulator_fp(struct sfu_emulator *e);
u64 sfu_emulator_load(struct sfu_emulator *e, u64 address);
/* What a function that is entered now would return to, and with which sp. */
u64 sfu_emulator_tail_call(struct sfu_emulator *e, u64 *sp);
/* Moves the walker to the caller. */
void sfu_emulator_leave(struct sfu_emulator *e, u64 ra, u64 sp, u64 fp);

/* For the two architectures. */
u64 sfu_emulator_get(struct sfu_emulator *e, u8 reg);
void sfu_emulator_store(struct sfu_emulator *e, u64 address, u64 value);
void sfu_emulator_forget(struct sfu_emulator *e, u32 registers);
enum sfu_event sfu_emulator_jump(struct sfu_emulator *e, u64 target);
enum sfu_event sfu_emulator_branch(struct sfu_emulator *e, u64 target);
enum sfu_event sfu_emulate_x86(struct sfu_emulator *e, const u8 *code, u32 size);
enum sfu_event sfu_emulate_arm64(struct sfu_emulator *e, u32 word);

static __always_inline void sfu_emulator_set(struct sfu_emulator *e, u8 reg,
					     u64 value)
{
	e->registers[reg] = value;
	e->written |= 1u << reg;
}

#endif /* _SFU_RUNTIME_EMULATE_H */
