/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What is known of a function's registers and stack at one instruction.
 * Registers have their DWARF numbers.
 */
#ifndef _ANALYSIS_FRAME_H
#define _ANALYSIS_FRAME_H

#include <sfu/rule.h>

#define FRAME_REGISTERS 32
#define FRAME_SPILLS 2

/* The values of the caller that a rule has to find. */
enum caller_value {
	CALLER_RA,
	CALLER_FP,
	CALLER_SAVED, /* the first of the registers of <sfu/saved.h> */
	NR_CALLER_VALUES = CALLER_SAVED + SFU_MAX_SAVED,
};

enum value_base {
	VALUE_UNKNOWN,
	VALUE_NUMBER, /* the offset itself */
	VALUE_LOADED, /* whatever the stack held at CFA + offset */
	VALUE_CALLER, /* the offset is an enum caller_value */
	VALUE_CFA,
	/*
	 * The value of sp after it moved by an unknown amount, as it does when
	 * code realigns it. Each instruction that does so has a base of its
	 * own, above this one.
	 */
	VALUE_MOVED_SP,
};

/* Stands for base + offset. An unknown value is all zeros. */
struct value {
	u32 base;
	s32 offset;
};

/* Has no padding, so that states compare as bytes. */
struct frame_state {
	struct value registers[FRAME_REGISTERS];
	struct value saved_at[NR_CALLER_VALUES];
	/* Copies of the old sp that the function keeps in a realigned frame. */
	struct spill {
		struct value address, value;
	} spills[FRAME_SPILLS];
	u8 arch;
	u8 outermost;
	/* The last instruction compared sp with this register, plus one. */
	u16 compared;
};

static const struct value unknown_value;

static inline bool value_equal(struct value a, struct value b)
{
	return a.base == b.base && a.offset == b.offset;
}

static inline bool value_is_on_stack(struct value value)
{
	return value.base >= VALUE_CFA;
}

static inline struct value value_add(struct value value, s64 bytes)
{
	s64 sum = value.offset + bytes;

	if (!bytes)
		return value;
	/* The limit leaves room to negate and subtract offsets in 32 bits. */
	if (!value_is_on_stack(value) || sum <= -(1 << 30) || sum >= 1 << 30)
		return unknown_value;
	return (struct value){ value.base, sum };
}

static inline struct value frame_sp(const struct frame_state *state)
{
	return state->registers[sfu_sp_register(state->arch)];
}

struct frame_state frame_at_entry(enum sfu_arch arch);
/* The register that holds @which at a function's entry, or -1. */
int frame_home(enum sfu_arch arch, enum caller_value which);
bool frame_holds(const struct frame_state *state, int reg,
		 enum caller_value which);
/* True if a jump from here to another function would be a tail call. */
bool frame_is_as_at_entry(const struct frame_state *state);
/* True if a jump from here to @target returns to the caller. */
bool frame_returns(const struct frame_state *state, struct value target);

/* What instructions do. */
void frame_set(struct frame_state *state, u32 reg, struct value value);
struct value frame_read(const struct frame_state *state, struct value address);
void frame_write(struct frame_state *state, struct value address,
		 struct value value);
void frame_call(struct frame_state *state);
/* Call after the instruction at @address, if it changed sp from @old_sp. */
void frame_sp_changed(struct frame_state *state, struct value old_sp,
		      u64 address);
/* For the side of a branch on which sp has been found equal to @reg. */
void frame_assume_equal(struct frame_state *state, u32 reg);
void frame_end_block(struct frame_state *state);

/* Weakens @known to hold for @other too. False if they contradict. */
bool frame_meet(struct frame_state *known, const struct frame_state *other);

/* False if @state no longer says where the caller's frame is. */
bool frame_has_rule(const struct frame_state *state);
/* The rule's kind is SFU_RULE_NONE if there is none. */
struct sfu_rule frame_rule(const struct frame_state *state, bool prefer_fp);

#endif /* _ANALYSIS_FRAME_H */
