// SPDX-License-Identifier: GPL-2.0-only
/* The walk's main loop, and the slow path for what the fast path leaves. */
#include "fast_path.h"

/* The x86 uretprobe trampoline pushes this much before its system call. */
#define TRAMPOLINE_PUSHES 24

/* Returns why the walk would end here if there is no rule and no guess. */
static enum sfu_end find_rule(struct sfu_walker *w, struct sfu_rule *rule)
{
	u64 address = w->pc - !w->pc_exact;
	bool is_code = sfu_walker_find_code(w, address);
	const struct sfu_jit_range *registration;
	const struct sfu_code *code = &w->code;
	enum sfu_end end;

	rule->kind = SFU_RULE_NONE;
	w->keeps_fp = false;
	if (is_code && code->table && sfu_env_spend(w->env, SFU_COST_LOOKUP))
		sfu_table_find(code->table, sfu_env_arch(w->env),
			       address - code->bias, rule);
	if (rule->kind != SFU_RULE_NONE)
		return SFU_END_NO_RULE;
	registration = sfu_env_registration(w->env, address);
	if (registration)
		return sfu_find_registered(w, registration, address, rule);
	/* A trampoline may be the first thing in its range. */
	if (!is_code)
		return sfu_walker_find_code(w, w->pc) ? SFU_END_NO_RULE :
							SFU_END_BAD_ADDRESS;
	if (code->table)
		return SFU_END_NO_RULE;
	if (code->missing == SFU_END_NO_TABLE && !code->sframe_size)
		return code->is_file ? SFU_END_NO_TABLE : SFU_END_UNKNOWN_CODE;
	end = code->sframe_size ? sfu_find_in_mapped_sframe(w, address, rule) :
				  code->missing;
	if (code->missing != SFU_END_NO_TABLE && sfu_env_missed(w->env, code) &&
	    rule->kind == SFU_RULE_NONE && !w->trace->wants_table) {
		w->trace->wants_table = true;
		w->trace->missed_code = address;
	}
	return end;
}

static bool resolve_probed_return(struct sfu_walker *w)
{
	struct sfu_probed_return probed = { w->pc, w->sp, w->sp };

	if (w->sp_inexact)
		probed.sp_limit = U64_MAX;
	else if (w->interrupted && sfu_env_arch(w->env) == SFU_X86_64)
		probed.sp_limit += TRAMPOLINE_PUSHES;
	if (!sfu_env_probed_return(w->env, &probed))
		return false;
	sfu_walker_return(w, probed.pc, probed.sp);
	w->sp_inexact = false;
	return true;
}

static enum sfu_end find_rule_and_step(struct sfu_walker *w)
{
	struct sfu_trace *trace = w->trace;
	struct sfu_rule rule;
	enum sfu_end end = find_rule(w, &rule);
	bool may_guess = true;

	if (rule.kind == SFU_RULE_NONE && sfu_walker_find_code(w, w->pc) &&
	    w->code.is_probe) {
		if (resolve_probed_return(w))
			end = find_rule(w, &rule);
		else if (trace->nr_frames)
			return SFU_END_BAD_ADDRESS;
		may_guess = !w->interrupted;
	}
	if (end == SFU_END_BAD_ADDRESS && !w->interrupted)
		return w->pc ? end : SFU_END_CHAIN;
	if (trace->nr_frames == trace->max_frames)
		return SFU_END_DEPTH;
	trace->frames[trace->nr_frames++] = w->pc;

	/*
	 * A leaf makes no calls, so pc is not a return address into it. It may
	 * be the start of a signal trampoline that follows the leaf.
	 */
	if (rule.kind == SFU_RULE_FRAME && rule.ra.base == SFU_BASE_SAME &&
	    !w->interrupted && sfu_at_signal_trampoline(w))
		return sfu_step_over_signal(w);
	if (rule.kind == SFU_RULE_FRAME)
		return sfu_step_by_rule(w, &rule);
	if (rule.kind == SFU_RULE_OUTERMOST)
		return SFU_END_ROOT;
	if (rule.kind == SFU_RULE_SIGRETURN || sfu_at_signal_trampoline(w))
		return sfu_step_over_signal(w);
	if ((end == SFU_END_UNKNOWN_CODE || end == SFU_END_NO_RULE) &&
	    may_guess && !w->keeps_fp && !sfu_lacks_runtime(w) &&
	    sfu_step_in_runtime(w, &end))
		return end;
	if (may_guess)
		end = sfu_step_by_guess(w, end);
	if (end == SFU_GO_ON) {
		trace->nr_guessed += !w->keeps_fp &&
				     trace->nr_frames < trace->max_frames;
		return SFU_GO_ON;
	}
	/*
	 * After a guess, a zero fp is the regular end of a frame pointer chain.
	 */
	return end == SFU_END_NO_RULE && w->guessed && !w->fp && !w->fp_slot ?
		       SFU_END_CHAIN :
		       end;
}

static bool has_missed(const struct sfu_trace *trace)
{
	return trace->wants_table || trace->wants_time || trace->wants_page;
}

/*
 * The step in which the budget runs out may have skipped a check. So its own frame
 * stands, which an earlier step found, but not where it leads.
 */
static enum sfu_end step_within_budget(struct sfu_walker *w)
{
	const u64 sp = w->sp;
	enum sfu_end end = find_rule_and_step(w);

	if (end == SFU_GO_ON && unlikely(sfu_holds_marker(w, sp, w->sp)))
		sfu_python_add_frames(w, sp);
	if (sfu_env_spend(w->env, SFU_COST_STEP))
		return end;
	w->trace->wants_time = true;
	w->needs_saved = false;
	return SFU_END_OVER_BUDGET;
}

static noinline enum sfu_end slow_step(struct sfu_walker *w)
{
	struct sfu_trace *trace = w->trace;
	struct sfu_resume_point resume = { w->pc, w->sp, w->fp, w->fp_slot };
	enum sfu_end end;

	if (has_missed(trace))
		return step_within_budget(w);
	if (!w->pc_exact && !w->sp_inexact && !w->assumed_sp_from)
		resume.frame = trace->nr_frames;
	resume.nr_guessed = trace->nr_guessed;
	end = step_within_budget(w);
	if (!has_missed(trace))
		return end;
	/* Read fp now: its slot may be overwritten before the walk resumes. */
	if (resume.fp_slot && sfu_env_read(w->env, resume.fp_slot, &resume.fp))
		resume.fp_slot = 0;
	trace->resume = resume;
	return end;
}

static __always_inline void start(struct sfu_walker *w, u64 pc)
{
	enum sfu_arch arch = sfu_env_arch(w->env);

	w->pc = pc;
	w->sp = sfu_env_register(w->env, sfu_sp_register(arch));
	w->fp = sfu_env_register(w->env, sfu_fp_register(arch));
	w->fp_slot = 0;
	w->signal_frame = 0;
	w->code.start = 0;
	w->code.size = 0;
	w->python.marker = 0;
	w->assumed_sp_from = 0;
	w->link_frame = 0;
	w->last_unusual = 0;
	w->nr_switches = 0;
	w->nr_emulated = 0;
	w->knows_runtime = false;
	w->saved_live = U16_MAX;
	w->saved_in_slot = 0;
	w->pc_exact = true;
	w->interrupted = true;
	w->guessed = false;
	w->sp_inexact = false;
	w->needs_saved = false;
	w->repeated = false;
	w->trace->nr_frames = 0;
	w->trace->nr_guessed = 0;
	w->trace->wants_table = false;
	w->trace->wants_time = false;
	w->trace->wants_page = 0;
}

static void start_naming(struct sfu_walker *w, bool resumes)
{
	const struct sfu_named_runtime *runtime = sfu_env_names(w->env);

	if (!runtime)
		return;
	w->trace->has_python = false;
	w->trace->lacks_names = false;
	if (runtime->descriptor.kind == SFU_NAMES_PYTHON)
		sfu_python_start(w, resumes);
}

/* Takes the slow path until the trace has more than @nr_frames, or ends. */
static enum sfu_end step_past(struct sfu_walker *w, u32 nr_frames)
{
	enum sfu_end end;

	do
		end = slow_step(w);
	while (end == SFU_GO_ON && w->trace->nr_frames <= nr_frames);
	return end;
}

/*
 * Few frames need a callee-saved register, so the fast path does not track
 * those. When one does, the slow path repeats the walk up to that frame. The
 * next time it goes on to the end, so no frame is visited more than thrice.
 */
static noinline enum sfu_end walk_for_saved(struct sfu_walker *w, u64 pc)
{
	u32 last = w->repeated ? U32_MAX : w->trace->nr_frames - 1;
	enum sfu_end end;

	start(w, pc);
	start_naming(w, false);
	end = step_past(w, last);
	w->repeated = true;
	w->needs_saved = false;
	return end;
}

/*
 * A walk that runs off the top of a stack finds whatever lies there. It shows
 * in the last frames, whose addresses then follow no call.
 */
static enum sfu_end drop_stale_frames(struct sfu_walker *w, enum sfu_end end)
{
	struct sfu_trace *trace = w->trace;

	while (trace->nr_frames > w->last_unusual + 1 &&
	       sfu_is_stale(w, trace->frames[trace->nr_frames - 1])) {
		trace->nr_frames--;
		end = SFU_END_BAD_ADDRESS;
		/* Frames that cannot be checked any more are dropped too. */
		if (!sfu_env_spend(w->env, SFU_COST_STEP))
			trace->nr_frames = w->last_unusual + 1;
	}
	return end;
}

/*
 * Frames found from an assumed sp are kept only if the walk then reached the
 * outermost frame or the depth limit.
 */
static noinline enum sfu_end drop_doubtful_frames(struct sfu_walker *w,
						  enum sfu_end end)
{
	/* Other walks may end at the return address that a fiber's maker forged. */
	if (end == SFU_END_DEPTH || end == SFU_END_UNREADABLE ||
	    end == SFU_END_BAD_ADDRESS || end == SFU_END_OVER_BUDGET)
		end = drop_stale_frames(w, end);
	if (!w->assumed_sp_from || end == SFU_END_DEPTH)
		return end;
	w->trace->nr_frames = sfu_min(w->trace->nr_frames, w->assumed_sp_from);
	return SFU_END_LOST_REGISTER;
}

static __always_inline void finish_walk(struct sfu_walker *w, enum sfu_end end)
{
	w->trace->end = likely(end == SFU_END_ROOT) ?
				end :
				drop_doubtful_frames(w, end);
}

/* Is the next frame in the range seen last, and has that no rules to cache? */
static bool is_without_table(struct sfu_walker *w)
{
	return w->pc - 1 - w->code.start < w->code.size && !w->code.table &&
	       (sfu_lacks_runtime(w) || !sfu_runtime_keeps_fp(w, w->pc));
}

static __always_inline void walk(struct sfu_env *env, u64 pc,
				 struct sfu_trace *trace, bool names)
{
	/* start() sets every field that is read before it is written. */
	struct sfu_walker w SFU_UNINITIALISED;
	bool try_fast = true;
	enum sfu_end end;

	w.env = env;
	w.trace = trace;
	start(&w, pc);
	if (names)
		start_naming(&w, false);
	/* This terminates: each iteration stores a frame or ends the walk. */
	do {
		if (try_fast && sfu_fast_path(&w, names)) {
			end = SFU_END_ROOT;
			break;
		}
		end = slow_step(&w);
		if (unlikely(w.needs_saved))
			end = walk_for_saved(&w, pc);
		try_fast = !w.sp_inexact && !is_without_table(&w);
	} while (end == SFU_GO_ON);
	finish_walk(&w, end);
}

/* A copy of its own, so that other walks pay nothing for it. */
static noinline void walk_and_name(struct sfu_env *env, u64 pc,
				   struct sfu_trace *trace)
{
	walk(env, pc, trace, true);
}

void sfu_walk(struct sfu_env *env, u64 pc, struct sfu_trace *trace)
{
	if (unlikely(sfu_env_names(env)))
		walk_and_name(env, pc, trace);
	else
		walk(env, pc, trace, false);
}

void sfu_walk_resume(struct sfu_env *env, const struct sfu_resume_point *resume,
		     struct sfu_trace *trace)
{
	struct sfu_walker w = { .env = env, .trace = trace };

	start(&w, resume->pc);
	sfu_walker_return(&w, resume->pc, resume->sp);
	w.fp = resume->fp;
	w.fp_slot = resume->fp_slot;
	sfu_walker_lose_saved(&w);
	w.guessed = true;
	trace->nr_frames = sfu_min(resume->frame, trace->max_frames);
	trace->nr_guessed = resume->nr_guessed;
	w.last_unusual = trace->nr_frames;
	start_naming(&w, true);
	finish_walk(&w, step_past(&w, U32_MAX));
}
