// SPDX-License-Identifier: GPL-2.0-only
/* Steps from a frame to its caller, by a full rule or across a signal frame. */
#include "walker.h"

/* A CFA below this comes from a register that holds no address. */
#define LOWEST_STACK 0x10000

static enum sfu_end read_word(struct sfu_walker *w, u64 address, u64 *value)
{
	return sfu_walker_read(w, address, value) ? SFU_GO_ON :
						    SFU_END_UNREADABLE;
}

enum sfu_end sfu_live_register(struct sfu_walker *w, u8 reg, u64 *value)
{
	u32 offset = sfu_signal_register_offset(sfu_env_arch(w->env), reg);

	if (w->signal_frame)
		return read_word(w, w->signal_frame + offset, value);
	*value = sfu_env_register(w->env, reg);
	return SFU_GO_ON;
}

static enum sfu_end saved_register(struct sfu_walker *w, u8 reg, u32 index,
				   u64 *value)
{
	if (w->saved_in_slot >> index & 1)
		return read_word(w, w->saved_slots[index], value);
	if (w->saved_live >> index & 1)
		return sfu_live_register(w, reg, value);
	w->needs_saved = true;
	return SFU_END_LOST_REGISTER;
}

enum sfu_end sfu_register_value(struct sfu_walker *w, u8 reg, u64 *value)
{
	enum sfu_arch arch = sfu_env_arch(w->env);
	int index = sfu_saved_index(arch, reg);

	if (reg == sfu_sp_register(arch)) {
		*value = w->sp;
		return SFU_GO_ON;
	}
	if (reg == sfu_fp_register(arch)) {
		if (!sfu_walker_read_fp(w))
			return SFU_END_UNREADABLE;
		*value = w->fp;
		return SFU_GO_ON;
	}
	if (index >= 0)
		return saved_register(w, reg, index, value);
	if (reg == SFU_ARM64_VG) {
		*value = sfu_env_vector_length(w->env) / 8;
		return *value ? SFU_GO_ON : SFU_END_LOST_REGISTER;
	}
	if (reg == SFU_ARM64_LR && w->link_frame == w->trace->nr_frames - 1 &&
	    w->link_frame) {
		*value = w->link;
		return SFU_GO_ON;
	}
	/*
	 * Assembly that keeps its frame in a scratch register across a call
	 * knows that the callee leaves it alone, so the live value holds.
	 */
	if (w->interrupted ||
	    (!w->guessed && sfu_register_is_scratch(arch, reg)))
		return sfu_live_register(w, reg, value);
	return SFU_END_LOST_REGISTER;
}

/* The values that a rule's locations can be relative to, besides registers. */
struct bases {
	u64 cfa, pointer;
};

/*
 * Computes base + offset. The caller dereferences it if the location says so.
 */
static enum sfu_end locate(struct sfu_walker *w,
			   const struct sfu_location *location,
			   const struct bases *bases, u64 *value)
{
	enum sfu_end end = SFU_GO_ON;

	*value = bases->cfa;
	if (location->base == SFU_BASE_REGISTER && location->reg == SFU_POINTER)
		*value = bases->pointer;
	else if (location->base == SFU_BASE_REGISTER)
		end = sfu_register_value(w, location->reg, value);
	*value += location->offset;
	return end;
}

static enum sfu_end value_at(struct sfu_walker *w,
			     const struct sfu_location *location,
			     const struct bases *bases, u64 *value)
{
	enum sfu_end end = locate(w, location, bases, value);

	return end == SFU_GO_ON && location->deref ?
		       read_word(w, *value, value) :
		       end;
}

static enum sfu_end follow_pointer(struct sfu_walker *w,
				   const struct sfu_rule *rule, u64 *value)
{
	const struct sfu_pointer *pointer = &rule->pointer;
	enum sfu_end end = sfu_register_value(w, pointer->reg, value);
	u32 i;

	for (i = 0; end == SFU_GO_ON && *value && i < pointer->loads; i++)
		end = read_word(w, *value + pointer->offsets[i], value);
	if (end == SFU_GO_ON && !*value)
		end = SFU_END_LOST_REGISTER;
	return end == SFU_END_LOST_REGISTER && rule->flags & SFU_RULE_DETACHES ?
		       SFU_END_ROOT :
		       end;
}

/*
 * An AArch64 frame record does not say where its frame ends. If this function
 * has a record too, fp points at it and gives the CFA. If not, all that is
 * left is to assume that the callee's record was at the top of its frame.
 */
static enum sfu_end recover_sp(struct sfu_walker *w, const struct sfu_rule *rule)
{
	u64 sp;

	if (!sfu_walker_read_fp(w))
		return SFU_END_UNREADABLE;
	sp = w->fp - rule->fp.offset - rule->cfa.offset;
	if (sfu_is_saved(&rule->fp) && sfu_is_saved(&rule->ra) &&
	    !sfu_rule_is_extended(rule) && !rule->cfa.deref &&
	    rule->ra.offset - 8ll == rule->fp.offset && (s64)(sp - w->sp) >= 0)
		w->sp = sp;
	else if (!w->assumed_sp_from)
		w->assumed_sp_from = w->trace->nr_frames;
	return SFU_GO_ON;
}

static enum sfu_end find_cfa(struct sfu_walker *w, const struct sfu_rule *rule,
			     struct bases *bases)
{
	u8 base = rule->pointer.loads ? rule->pointer.reg : rule->cfa.reg;
	enum sfu_end end = SFU_GO_ON;
	u64 cfa, index = 0, depth = 0;

	if (w->sp_inexact && base == SFU_ARM64_SP)
		end = recover_sp(w, rule);
	if (end == SFU_GO_ON && rule->pointer.loads)
		end = follow_pointer(w, rule, &bases->pointer);
	if (end == SFU_GO_ON && rule->flags & SFU_RULE_INDEXED)
		end = sfu_register_value(w, rule->cfa_index, &index);
	if (end == SFU_GO_ON && rule->flags & SFU_RULE_DEPTH)
		end = read_word(w, w->sp + rule->depth_at, &depth);
	if (end == SFU_GO_ON)
		end = locate(w, &rule->cfa, bases, &cfa);
	if (end != SFU_GO_ON)
		return end;
	cfa += index * rule->cfa_scale;
	if (rule->cfa.deref && !sfu_walker_read(w, cfa, &cfa))
		return SFU_END_UNREADABLE;
	bases->cfa = cfa + rule->cfa_addend - depth;
	return SFU_GO_ON;
}

/* A frame may be empty only while its return address is in a register. */
static bool moves_up(const struct sfu_walker *w, const struct sfu_rule *rule,
		     u64 cfa)
{
	return cfa > w->sp || (cfa == w->sp && !rule->ra.deref);
}

/* Only a CFA that is kept apart from sp can lie on another stack. */
static bool may_switch(const struct sfu_walker *w, const struct sfu_rule *rule,
		       u64 cfa)
{
	return cfa >= LOWEST_STACK && !w->assumed_sp_from &&
	       !sfu_is_register(&rule->cfa,
				sfu_sp_register(sfu_env_arch(w->env)));
}

/*
 * Every loop has a step that does not move up, so only those are watched. One
 * of them is remembered, for twice as long each time, until it recurs. The
 * frames since the first such step are then in doubt, and are dropped.
 */
static enum sfu_end note_switch(struct sfu_walker *w, u64 cfa)
{
	if (!w->nr_switches) {
		w->first_switch = w->trace->nr_frames;
	} else if (cfa == w->loop_cfa) {
		w->trace->nr_frames = w->first_switch;
		return SFU_END_NO_PROGRESS;
	}
	w->nr_switches++;
	if (!(w->nr_switches & (w->nr_switches - 1)))
		w->loop_cfa = cfa;
	return SFU_GO_ON;
}

static enum sfu_end find_return_address(struct sfu_walker *w,
					const struct sfu_rule *rule,
					const struct bases *bases, u64 *ra)
{
	enum sfu_end end;

	if (rule->ra.base == SFU_BASE_SAME)
		return sfu_register_value(w, SFU_ARM64_LR, ra);
	end = value_at(w, &rule->ra, bases, ra);
	if (end != SFU_GO_ON || rule->ra.deref)
		return end;
	/* The same register cannot hold two frames' return addresses. */
	return !w->interrupted && sfu_env_strip(w->env, *ra) == w->pc ?
		       SFU_END_NO_PROGRESS :
		       SFU_GO_ON;
}

/* A step to another stack, which has to lead to a true return address. */
static enum sfu_end find_return_across(struct sfu_walker *w,
				       const struct sfu_rule *rule,
				       const struct bases *bases, u64 *ra)
{
	enum sfu_end end;

	if (!may_switch(w, rule, bases->cfa))
		return SFU_END_NO_PROGRESS;
	end = find_return_address(w, rule, bases, ra);
	if (end != SFU_GO_ON)
		return end;
	if (!(rule->flags & SFU_RULE_INTERRUPTED) &&
	    sfu_is_stale(w, sfu_env_strip(w->env, *ra)))
		return SFU_END_NO_PROGRESS;
	return note_switch(w, bases->cfa);
}

static void restore_saved(struct sfu_walker *w, u64 saved, u64 cfa)
{
	u32 i, field;

	for (i = 0; saved && i < sfu_nr_saved(sfu_env_arch(w->env)); i++) {
		field = sfu_saved_field(saved, i);
		if (field == SFU_SAVED_LOST) {
			w->saved_live &= ~(1u << i);
			w->saved_in_slot &= ~(1u << i);
		} else if (field != SFU_SAVED_SAME) {
			w->saved_in_slot |= 1u << i;
			w->saved_slots[i] = cfa + sfu_saved_offset(saved, i);
		}
	}
}

/* A lost fp becomes 0, from which no later rule or guess makes progress. */
static void restore_registers(struct sfu_walker *w, const struct sfu_rule *rule,
			      const struct bases *bases)
{
	u64 fp, link;

	if (rule->link.base != SFU_BASE_SAME &&
	    value_at(w, &rule->link, bases, &link) == SFU_GO_ON) {
		w->link = link;
		w->link_frame = w->trace->nr_frames;
	}
	if (rule->fp.base != SFU_BASE_SAME) {
		if (rule->fp.base == SFU_BASE_LOST ||
		    locate(w, &rule->fp, bases, &fp) != SFU_GO_ON)
			fp = 0;
		w->fp = fp;
		w->fp_slot = rule->fp.deref ? fp : 0;
	}
	restore_saved(w, rule->saved, bases->cfa);
}

enum sfu_end sfu_step_by_rule(struct sfu_walker *w, const struct sfu_rule *rule)
{
	struct bases bases = { 0 };
	enum sfu_end end;
	u64 ra;

	if (rule->flags & SFU_RULE_CLONE) {
		end = sfu_register_value(w, SFU_RESULT_REGISTER, &ra);
		if (end != SFU_GO_ON)
			return end;
		if (!ra)
			return SFU_END_ROOT;
	}
	end = find_cfa(w, rule, &bases);
	if (end != SFU_GO_ON)
		return end;
	if (moves_up(w, rule, bases.cfa))
		end = find_return_address(w, rule, &bases, &ra);
	else
		end = find_return_across(w, rule, &bases, &ra);
	if (end != SFU_GO_ON)
		return end;
	restore_registers(w, rule, &bases);
	sfu_walker_return(w, ra, bases.cfa);
	w->sp_inexact = false;
	/*
	 * The CFI marks a signal frame that is not the kernel's. The pc is
	 * exact, but the other registers cannot be recovered.
	 */
	if (rule->flags & SFU_RULE_INTERRUPTED) {
		w->pc_exact = true;
		w->guessed = true;
		w->last_unusual = w->trace->nr_frames;
	}
	return SFU_GO_ON;
}

/*
 * Finds the signal frame when only fp is known. On AArch64 the kernel puts a
 * frame record above the signal frame, and fp points at that. The frame's size
 * varies with the CPU's extensions, so search down from there for the copy of
 * that record among the saved registers.
 */
static bool find_arm64_signal_frame(struct sfu_walker *w)
{
	const u32 fp_offset =
		sfu_signal_register_offset(SFU_ARM64, SFU_ARM64_FP);
	const u32 smallest_frame = 4688, max_tries = 64;
	u64 record[2], saved[2], frame;
	u32 i;

	if (!sfu_walker_read_fp(w) || !sfu_walker_read(w, w->fp, &record[0]) ||
	    !sfu_walker_read(w, w->fp + 8, &record[1]))
		return false;
	for (i = 0; i <= max_tries; i++) {
		/* Last, try the top of the handler's own record. */
		frame = i < max_tries ? w->fp - smallest_frame - 16 * i : w->sp;
		if (frame >= w->sp &&
		    sfu_walker_read(w, frame + fp_offset, &saved[0]) &&
		    sfu_walker_read(w, frame + fp_offset + 8, &saved[1]) &&
		    saved[0] == record[0] && saved[1] == record[1]) {
			w->sp = frame;
			return true;
		}
	}
	return false;
}

enum sfu_end sfu_step_over_signal(struct sfu_walker *w)
{
	enum sfu_arch arch = sfu_env_arch(w->env);
	u32 sp_offset = sfu_signal_register_offset(arch, sfu_sp_register(arch));
	u64 frame;

	if (w->sp_inexact && !find_arm64_signal_frame(w))
		return SFU_END_LOST_REGISTER;
	frame = w->sp;
	if (!sfu_walker_read(w, frame + sfu_signal_pc_offset(arch), &w->pc) ||
	    !sfu_walker_read(w, frame + sp_offset, &w->sp))
		return SFU_END_UNREADABLE;
	w->signal_frame = frame;
	w->fp_slot = frame +
		     sfu_signal_register_offset(arch, sfu_fp_register(arch));
	w->saved_live = U16_MAX;
	w->saved_in_slot = 0;
	w->last_unusual = w->trace->nr_frames;
	w->interrupted = true;
	w->pc_exact = true;
	w->guessed = false;
	w->sp_inexact = false;
	return SFU_GO_ON;
}
