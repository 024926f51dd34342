// SPDX-License-Identifier: GPL-2.0-only
/* Steps from a frame to its caller, by a full rule or across a signal frame. */
#include "walker.h"

static enum sfu_end read_word(struct sfu_walker *w, u64 address, u64 *value)
{
	return sfu_walker_read(w, address, value) ? SFU_GO_ON :
						    SFU_END_UNREADABLE;
}

static enum sfu_end live_register(struct sfu_walker *w, u8 reg, u64 *value)
{
	u32 offset = sfu_signal_register_offset(sfu_env_arch(w->env), reg);

	if (w->signal_frame)
		return read_word(w, w->signal_frame + offset, value);
	*value = sfu_env_register(w->env, reg);
	return SFU_GO_ON;
}

static enum sfu_end rbx_value(struct sfu_walker *w, u64 *value)
{
	if (w->rbx == SFU_RBX_LIVE)
		return live_register(w, SFU_X86_RBX, value);
	if (w->rbx == SFU_RBX_IN_SLOT)
		return read_word(w, w->rbx_slot, value);
	w->needs_rbx = w->rbx == SFU_RBX_IGNORED;
	return SFU_END_LOST_REGISTER;
}

static enum sfu_end register_value(struct sfu_walker *w, u8 reg, u64 *value)
{
	enum sfu_arch arch = sfu_env_arch(w->env);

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
	if (arch == SFU_X86_64 && reg == SFU_X86_RBX)
		return rbx_value(w, value);
	/*
	 * Assembly that keeps its frame in a scratch register across a call
	 * knows that the callee leaves it alone, so the live value holds.
	 */
	if (w->interrupted ||
	    (!w->guessed && sfu_register_is_scratch(arch, reg)))
		return live_register(w, reg, value);
	return SFU_END_LOST_REGISTER;
}

/*
 * Computes base + offset. The caller dereferences it if the location says so.
 */
static enum sfu_end locate(struct sfu_walker *w,
			   const struct sfu_location *location, u64 cfa,
			   u64 *value)
{
	enum sfu_end end = SFU_GO_ON;

	*value = cfa;
	if (location->base == SFU_BASE_REGISTER)
		end = register_value(w, location->reg, value);
	*value += location->offset;
	return end;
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
	    rule->ra.offset - 8ll == rule->fp.offset && (s64)(sp - w->sp) >= 0)
		w->sp = sp;
	else if (!w->assumed_sp_from)
		w->assumed_sp_from = w->trace->nr_frames;
	return SFU_GO_ON;
}

static enum sfu_end find_cfa(struct sfu_walker *w, const struct sfu_rule *rule,
			     u64 *cfa)
{
	enum sfu_end end = SFU_GO_ON;
	u64 index = 0;

	if (w->sp_inexact && rule->cfa.reg == SFU_ARM64_SP)
		end = recover_sp(w, rule);
	if (end == SFU_GO_ON && rule->flags & SFU_RULE_INDEXED)
		end = register_value(w, rule->cfa_index, &index);
	if (end == SFU_GO_ON)
		end = locate(w, &rule->cfa, 0, cfa);
	if (end != SFU_GO_ON)
		return end;
	*cfa += 8 * index;
	if (rule->cfa.deref && !sfu_walker_read(w, *cfa, cfa))
		return SFU_END_UNREADABLE;
	*cfa += rule->cfa_addend;
	/* A frame may be empty only while its return address is in a register. */
	if (*cfa < w->sp || (*cfa == w->sp && rule->ra.deref))
		return SFU_END_NO_PROGRESS;
	return SFU_GO_ON;
}

static enum sfu_end find_return_address(struct sfu_walker *w,
					const struct sfu_rule *rule, u64 cfa,
					u64 *ra)
{
	enum sfu_end end;

	if (rule->ra.base == SFU_BASE_SAME)
		return register_value(w, SFU_ARM64_LR, ra);
	end = locate(w, &rule->ra, cfa, ra);
	if (end != SFU_GO_ON)
		return end;
	if (rule->ra.deref)
		return read_word(w, *ra, ra);
	/* The same register cannot hold two frames' return addresses. */
	return !w->interrupted && sfu_env_strip(w->env, *ra) == w->pc ?
		       SFU_END_NO_PROGRESS :
		       SFU_GO_ON;
}

/* A lost fp becomes 0, from which no later rule or guess makes progress. */
static void restore_registers(struct sfu_walker *w, const struct sfu_rule *rule,
			      u64 cfa)
{
	u64 fp;

	if (rule->fp.base != SFU_BASE_SAME) {
		if (rule->fp.base == SFU_BASE_LOST ||
		    locate(w, &rule->fp, cfa, &fp) != SFU_GO_ON)
			fp = 0;
		w->fp = fp;
		w->fp_slot = rule->fp.deref ? fp : 0;
	}
	if (rule->rbx == SFU_RBX_LOST) {
		w->rbx = SFU_RBX_UNKNOWN;
	} else if (rule->rbx != SFU_RBX_SAME) {
		w->rbx = SFU_RBX_IN_SLOT;
		w->rbx_slot = cfa - 8 * rule->rbx;
	}
}

enum sfu_end sfu_step_by_rule(struct sfu_walker *w, const struct sfu_rule *rule)
{
	enum sfu_end end;
	u64 cfa, ra;

	if (rule->flags & SFU_RULE_CLONE) {
		end = register_value(w, SFU_RESULT_REGISTER, &ra);
		if (end != SFU_GO_ON)
			return end;
		if (!ra)
			return SFU_END_ROOT;
	}
	end = find_cfa(w, rule, &cfa);
	if (end == SFU_GO_ON)
		end = find_return_address(w, rule, cfa, &ra);
	if (end != SFU_GO_ON)
		return end;
	restore_registers(w, rule, cfa);
	sfu_walker_return(w, ra, cfa);
	w->sp_inexact = false;
	/*
	 * The CFI marks a signal frame that is not the kernel's. The pc is
	 * exact, but the other registers cannot be recovered.
	 */
	if (rule->flags & SFU_RULE_INTERRUPTED) {
		w->pc_exact = true;
		w->guessed = true;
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
	w->rbx = SFU_RBX_LIVE;
	w->interrupted = true;
	w->pc_exact = true;
	w->guessed = false;
	w->sp_inexact = false;
	return SFU_GO_ON;
}
