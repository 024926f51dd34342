// SPDX-License-Identifier: GPL-2.0-only
/* Follows values between registers and the stack, and makes rules from them. */
#include "frame.h"

static const struct sfu_location lost = { .base = SFU_BASE_LOST };

static struct value caller_value(enum caller_value which)
{
	return (struct value){ VALUE_CALLER, which };
}

static u32 nr_registers(const struct frame_state *state)
{
	return state->arch == SFU_X86_64 ? 16 : FRAME_REGISTERS;
}

int frame_home(enum sfu_arch arch, enum caller_value which)
{
	if (which == CALLER_FP)
		return sfu_fp_register(arch);
	if (which == CALLER_RA)
		return arch == SFU_ARM64 ? SFU_ARM64_LR : -1;
	if (which >= CALLER_SAVED + sfu_nr_saved(arch))
		return -1;
	return sfu_saved_register(arch, which - CALLER_SAVED);
}

struct frame_state frame_at_entry(enum sfu_arch arch)
{
	struct value sp = { VALUE_CFA, -sfu_call_push(arch) };
	struct frame_state state = { .arch = arch };
	int which;

	state.registers[sfu_sp_register(arch)] = sp;
	for (which = 0; which < NR_CALLER_VALUES; which++)
		if (frame_home(arch, which) >= 0)
			state.registers[frame_home(arch, which)] =
				caller_value(which);
	if (arch == SFU_X86_64)
		state.saved_at[CALLER_RA] = sp;
	return state;
}

bool frame_holds(const struct frame_state *state, int reg,
		 enum caller_value which)
{
	return reg >= 0 &&
	       value_equal(state->registers[reg], caller_value(which));
}

static bool is_at_home(const struct frame_state *state, enum caller_value which)
{
	return frame_holds(state, frame_home(state->arch, which), which);
}

bool frame_is_as_at_entry(const struct frame_state *state)
{
	struct value sp = { VALUE_CFA, -sfu_call_push(state->arch) };

	if (state->outermost || !value_equal(frame_sp(state), sp))
		return false;
	return state->arch == SFU_ARM64 ?
		       is_at_home(state, CALLER_RA) :
		       value_equal(state->saved_at[CALLER_RA], sp);
}

bool frame_returns(const struct frame_state *state, struct value target)
{
	return value_equal(target, caller_value(CALLER_RA)) &&
	       value_equal(frame_sp(state), (struct value){ VALUE_CFA, 0 });
}

static bool is_below(struct value address, struct value limit)
{
	return address.base == limit.base && address.offset < limit.offset;
}

static bool overlap(struct value a, struct value b)
{
	return a.base == b.base && a.offset - b.offset < 8 &&
	       b.offset - a.offset < 8;
}

void frame_set(struct frame_state *state, u32 reg, struct value value)
{
	if (reg == sfu_sp_register(state->arch) && !value_is_on_stack(value))
		value = (struct value){ VALUE_MOVED_SP, 0 };
	state->registers[reg] = value;
	if (value.base != VALUE_CALLER ||
	    (int)reg != frame_home(state->arch, value.offset))
		return;
	/*
	 * A slot is free once its value is back. Assembly may load fp and the
	 * return address more than once, so theirs last until they are popped.
	 */
	if (value.offset >= CALLER_SAVED ||
	    is_below(state->saved_at[value.offset], frame_sp(state)))
		state->saved_at[value.offset] = unknown_value;
}

struct value frame_read(const struct frame_state *state, struct value address)
{
	int i;

	if (!value_is_on_stack(address))
		return unknown_value;
	for (i = 0; i < NR_CALLER_VALUES; i++)
		if (value_equal(state->saved_at[i], address))
			return caller_value(i);
	for (i = 0; i < FRAME_SPILLS; i++)
		if (value_equal(state->spills[i].address, address))
			return state->spills[i].value;
	if (address.base == VALUE_CFA)
		return (struct value){ VALUE_LOADED, address.offset };
	return unknown_value;
}

void frame_write(struct frame_state *state, struct value address,
		 struct value value)
{
	bool is_old_sp = value.base == VALUE_CFA && address.base != VALUE_CFA;
	int i;

	if (!value_is_on_stack(address))
		return;
	for (i = 0; i < NR_CALLER_VALUES; i++)
		if (overlap(state->saved_at[i], address))
			state->saved_at[i] = unknown_value;
	if (value.base == VALUE_CALLER && !state->saved_at[value.offset].base)
		state->saved_at[value.offset] = address;
	for (i = 0; i < FRAME_SPILLS; i++) {
		struct spill *spill = &state->spills[i];

		if (overlap(spill->address, address))
			*spill = (struct spill){ 0 };
		if (is_old_sp && !spill->address.base) {
			*spill = (struct spill){ address, value };
			is_old_sp = false;
		}
	}
}

/* The register that holds @which, or -1. Prefers those that calls preserve. */
static int find_copy(const struct frame_state *state, enum caller_value which)
{
	int reg, found = -1;

	for (reg = nr_registers(state) - 1; reg >= 0; reg--)
		if (frame_holds(state, reg, which) &&
		    (found < 0 || !sfu_register_is_scratch(state->arch, reg)))
			found = reg;
	return found;
}

static void forget_base(struct frame_state *state, u32 base)
{
	u32 i;

	for (i = 0; i < nr_registers(state); i++)
		if (state->registers[i].base == base)
			state->registers[i] = unknown_value;
	for (i = 0; i < NR_CALLER_VALUES; i++)
		if (state->saved_at[i].base == base)
			state->saved_at[i] = unknown_value;
	for (i = 0; i < FRAME_SPILLS; i++)
		if (state->spills[i].address.base == base)
			state->spills[i] = (struct spill){ 0 };
}

/* True if sp, in going from @old_sp to @sp, has given up the slot at @address. */
static bool is_popped(struct value address, struct value old_sp, struct value sp)
{
	if (sp.base == old_sp.base)
		return is_below(address, sp) && !is_below(address, old_sp);
	return is_below(address, sp) ||
	       (sp.base == VALUE_CFA && address.base > VALUE_CFA);
}

void frame_sp_changed(struct frame_state *state, struct value old_sp,
		      u64 address)
{
	struct value *sp = &state->registers[sfu_sp_register(state->arch)];
	int i;

	if (sp->base == VALUE_MOVED_SP) {
		u32 base = VALUE_MOVED_SP + 1 + (address & INT32_MAX);

		/* In a loop, the base may still stand for the last round's sp. */
		forget_base(state, base);
		sp->base = base;
		return;
	}
	/* Code may pop a slot first, and only then read it from the red zone. */
	for (i = 0; i < NR_CALLER_VALUES; i++)
		if (is_popped(state->saved_at[i], old_sp, *sp) &&
		    (state->arch == SFU_ARM64 || is_at_home(state, i) ||
		     find_copy(state, i) >= 0))
			state->saved_at[i] = unknown_value;
	for (i = 0; i < FRAME_SPILLS; i++)
		if (is_popped(state->spills[i].address, old_sp, *sp))
			state->spills[i] = (struct spill){ 0 };
}

/*
 * Numbers and loaded values matter only to the next few instructions. Keeping
 * them would make the analysis go round each loop more often.
 */
void frame_end_block(struct frame_state *state)
{
	u32 reg;

	for (reg = 0; reg < nr_registers(state); reg++)
		if (state->registers[reg].base < VALUE_CALLER)
			state->registers[reg] = unknown_value;
}

/* Expresses the stack address @address as an offset from sp or fp. */
static bool find_address(const struct frame_state *state, struct value address,
			 struct sfu_location *location)
{
	u32 reg = sfu_fp_register(state->arch);

	if (state->registers[reg].base != address.base)
		reg = sfu_sp_register(state->arch);
	if (!address.base || state->registers[reg].base != address.base)
		return false;
	*location = sfu_in_register(reg, address.offset -
						 state->registers[reg].offset);
	location->deref = true;
	return true;
}

static bool cfa_from(const struct frame_state *state, u32 reg,
		     struct sfu_rule *rule)
{
	if (state->registers[reg].base != VALUE_CFA)
		return false;
	rule->cfa = sfu_in_register(reg, -state->registers[reg].offset);
	return true;
}

/* Tries first the places that a walk can also read in a caller's frame. */
static bool find_cfa(const struct frame_state *state, struct sfu_rule *rule)
{
	u32 i;

	if (cfa_from(state, sfu_sp_register(state->arch), rule))
		return rule->cfa.offset >= 0;
	if (cfa_from(state, sfu_fp_register(state->arch), rule))
		return true;
	for (i = 0; i < FRAME_SPILLS; i++)
		if (find_address(state, state->spills[i].address, &rule->cfa)) {
			rule->cfa_addend = -state->spills[i].value.offset;
			return true;
		}
	for (i = 0; i < nr_registers(state); i++)
		if (!sfu_register_is_scratch(state->arch, i) &&
		    cfa_from(state, i, rule))
			return true;
	for (i = 0; i < nr_registers(state); i++)
		if (cfa_from(state, i, rule))
			return true;
	return false;
}

static struct sfu_location find_value(const struct frame_state *state,
				      enum caller_value which)
{
	struct value slot = state->saved_at[which];
	struct sfu_location location;
	int reg;

	if (slot.base == VALUE_CFA)
		return sfu_saved_at(slot.offset);
	if (is_at_home(state, which))
		return (struct sfu_location){ .base = SFU_BASE_SAME };
	if (find_address(state, slot, &location))
		return location;
	reg = find_copy(state, which);
	return reg >= 0 ? sfu_in_register(reg, 0) : lost;
}

static bool is_lost(const struct frame_state *state, enum caller_value which)
{
	return find_value(state, which).base == SFU_BASE_LOST;
}

bool frame_has_rule(const struct frame_state *state)
{
	struct sfu_rule rule;

	return state->outermost ||
	       (find_cfa(state, &rule) && !is_lost(state, CALLER_RA));
}

static u64 find_saved(const struct frame_state *state)
{
	u64 saved = 0;
	u32 i;

	for (i = 0; i < sfu_nr_saved(state->arch); i++) {
		struct value slot = state->saved_at[CALLER_SAVED + i];

		if (slot.base == VALUE_CFA)
			saved = sfu_saved_with_slot(saved, i, slot.offset);
		else if (!is_at_home(state, CALLER_SAVED + i))
			saved = sfu_saved_with(saved, i, SFU_SAVED_LOST);
	}
	return saved;
}

/*
 * A helper may have no frame, and keep its return address in its caller's. A
 * walk accepts an empty frame only if that address is in a register, so the
 * rule loads it into the pointer first.
 */
static void load_ra_from_caller(enum sfu_arch arch, struct sfu_rule *rule)
{
	if (!sfu_is_register(&rule->cfa, sfu_sp_register(arch)) ||
	    rule->cfa.offset || !sfu_is_saved(&rule->ra) ||
	    rule->ra.offset != (s16)rule->ra.offset)
		return;
	rule->pointer =
		(struct sfu_pointer){ { rule->ra.offset }, rule->cfa.reg, 1 };
	rule->ra = sfu_in_register(SFU_POINTER, 0);
}

struct sfu_rule frame_rule(const struct frame_state *state, bool prefer_fp)
{
	struct sfu_rule rule = { .kind = SFU_RULE_FRAME };
	u32 fp = sfu_fp_register(state->arch);

	if (state->outermost)
		return (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST };
	rule.ra = find_value(state, CALLER_RA);
	rule.fp = find_value(state, CALLER_FP);
	rule.saved = find_saved(state);
	prefer_fp &=
		value_equal(state->registers[fp], state->saved_at[CALLER_FP]);
	if (rule.ra.base == SFU_BASE_LOST ||
	    !((prefer_fp && cfa_from(state, fp, &rule)) ||
	      find_cfa(state, &rule)))
		return (struct sfu_rule){ .kind = SFU_RULE_NONE };
	load_ra_from_caller(state->arch, &rule);
	return rule;
}

/* Forgets the scratch registers that hold a value from @base, if several do. */
static void keep_if_single(struct frame_state *state, u32 base)
{
	u32 reg, count = 0;

	for (reg = 0; reg < nr_registers(state); reg++)
		count += sfu_register_is_scratch(state->arch, reg) &&
			 state->registers[reg].base == base;
	for (reg = 0; count > 1 && reg < nr_registers(state); reg++)
		if (sfu_register_is_scratch(state->arch, reg) &&
		    state->registers[reg].base == base)
			state->registers[reg] = unknown_value;
}

void frame_call(struct frame_state *state)
{
	struct frame_state before;
	struct sfu_rule unused;
	bool needs_cfa, needs_ra;
	u32 i;

	for (i = 0; i < NR_CALLER_VALUES; i++)
		if (is_below(state->saved_at[i], frame_sp(state)))
			state->saved_at[i] = unknown_value;
	if (state->arch == SFU_ARM64)
		state->registers[SFU_ARM64_LR] = unknown_value;
	before = *state;
	for (i = 0; i < nr_registers(state); i++)
		if (sfu_register_is_scratch(state->arch, i))
			state->registers[i] = unknown_value;
	if (frame_has_rule(state))
		return;
	/*
	 * Assembly that has its only way back in a scratch register must know
	 * that its helper leaves that register alone. Of several such
	 * registers, there is no telling which it counts on.
	 */
	needs_cfa = !find_cfa(state, &unused);
	needs_ra = is_lost(state, CALLER_RA);
	for (i = 0; i < nr_registers(state); i++)
		if ((needs_cfa && before.registers[i].base == VALUE_CFA) ||
		    (needs_ra && frame_holds(&before, i, CALLER_RA)))
			state->registers[i] = before.registers[i];
	keep_if_single(state, VALUE_CFA);
	keep_if_single(state, VALUE_CALLER);
}

void frame_assume_equal(struct frame_state *state, u32 reg)
{
	struct value sp = frame_sp(state);

	if (state->registers[reg].base != VALUE_CFA)
		return;
	frame_set(state, sfu_sp_register(state->arch), state->registers[reg]);
	frame_sp_changed(state, sp, 0);
}

static void meet_value(struct value *known, struct value other)
{
	if (!value_equal(*known, other))
		*known = unknown_value;
}

bool frame_meet(struct frame_state *known, const struct frame_state *other)
{
	bool must_keep[CALLER_SAVED];
	u32 i;

	if (known->outermost || other->outermost)
		return known->outermost == other->outermost;
	for (i = 0; i < CALLER_SAVED; i++)
		must_keep[i] = !is_lost(known, i) && !is_lost(other, i);
	if (known->compared != other->compared)
		known->compared = 0;
	for (i = 0; i < nr_registers(known); i++)
		meet_value(&known->registers[i], other->registers[i]);
	for (i = 0; i < NR_CALLER_VALUES; i++)
		meet_value(&known->saved_at[i], other->saved_at[i]);
	for (i = 0; i < FRAME_SPILLS; i++)
		if (!value_equal(known->spills[i].address,
				 other->spills[i].address) ||
		    !value_equal(known->spills[i].value, other->spills[i].value))
			known->spills[i] = (struct spill){ 0 };
	for (i = 0; i < CALLER_SAVED; i++)
		if (must_keep[i] && is_lost(known, i))
			return false;
	return frame_has_rule(known);
}
