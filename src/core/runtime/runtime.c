// SPDX-License-Identifier: GPL-2.0-only
/* Chooses how to step through generated code, and steps through plain functions. */
#include "runtime.h"

/* Emulating is slow, and few runtimes call far into code without frame pointers. */
#define MAX_EMULATED_FRAMES 4
/* Where fp seems to lead to the caller, leave the budget for following it. */
#define MAX_INSTRUCTIONS_BESIDE_FP(w) (sfu_is_x86(w) ? 48 : 96)
#define MAX_RECORD_DISTANCE 4096
#define COST_ATTEMPT 120

/* A JIT's code may be in several ranges. */
static bool goes_on(struct sfu_walker *w, struct sfu_emulator *e)
{
	if (!sfu_walker_find_code(w, e->pc) || w->code.is_file)
		return false;
	e->start = w->code.start;
	e->size = w->code.size;
	return true;
}

/*
 * Emulates the function until it returns. If it jumps into a file instead, and
 * @way_out is not NULL, that is set to the target.
 */
bool sfu_step_in_function(struct sfu_walker *w, u32 max_instructions,
			  u64 *way_out)
{
	const u64 start = w->code.start, size = w->code.size;
	struct sfu_emulator e SFU_UNINITIALISED;
	enum sfu_event event;
	u64 sp, target;

	sfu_emulator_start(&e, w, start, size, max_instructions);
	do {
		e.start = start;
		e.size = size;
		do
			event = sfu_emulate_to_exit(&e);
		while (event == SFU_EVENT_JUMP && goes_on(w, &e));
		sp = sfu_emulator_sp(&e);
		if (event == SFU_EVENT_RETURN && sp != SFU_UNKNOWN &&
		    sp >= w->sp && sfu_follows_call(w, e.pc, &target)) {
			sfu_emulator_leave(&e, e.pc, sp, sfu_emulator_fp(&e));
			return true;
		}
		if (event == SFU_EVENT_JUMP && way_out && e.pc != SFU_UNKNOWN) {
			*way_out = e.pc;
			return false;
		}
	} while (sfu_emulator_restart(&e));
	return false;
}

static bool seems_to_have_record(struct sfu_walker *w)
{
	const struct sfu_code code = w->code;
	bool seems;
	u64 ra;

	seems = sfu_walker_read_fp(w) && w->fp - w->sp < MAX_RECORD_DISTANCE &&
		sfu_env_read(w->env, w->fp + 8, &ra) &&
		sfu_walker_find_code(w, sfu_env_strip(w->env, ra));
	w->code = code;
	return seems;
}

/* Many programs have PCRE2 loaded, so the code may well be another JIT's. */
static bool step_in_any_function(struct sfu_walker *w)
{
	if (w->nr_emulated >= MAX_EMULATED_FRAMES) {
		w->runtime.table = NULL; /* for the rest of this walk */
		return false;
	}
	w->nr_emulated++;
	if (!seems_to_have_record(w))
		return sfu_step_in_function(w, SFU_MAX_FUNCTION_INSTRUCTIONS,
					    NULL);
	return w->interrupted &&
	       sfu_step_in_function(w, MAX_INSTRUCTIONS_BESIDE_FP(w), NULL);
}

/* False in a prologue or an epilogue. */
static noinline bool sp_stays(struct sfu_walker *w)
{
	struct sfu_emulator e SFU_UNINITIALISED;
	enum sfu_event event;

	sfu_emulator_start(&e, w, w->code.start, w->code.size,
			   SFU_STEADY_INSTRUCTIONS);
	do {
		event = sfu_emulate(&e);
		if (sfu_emulator_sp(&e) != w->sp)
			return false;
	} while (event <= SFU_EVENT_CALL ||
		 (event == SFU_EVENT_JUMP && goes_on(w, &e)));
	return !e.left;
}

static bool step_by_fixed_frame(struct sfu_walker *w,
				const struct sfu_fixed_frames *frame)
{
	u64 cfa = w->sp + frame->cfa, ra, target;

	if (frame->cfa <= 0 || !sfu_walker_find_code(w, w->pc) ||
	    (w->interrupted && !sp_stays(w)) ||
	    !sfu_walker_read(w, cfa + frame->ra, &ra) ||
	    !sfu_follows_call(w, ra, &target))
		return false;
	sfu_walker_return(w, ra, cfa);
	w->fp_slot = cfa + frame->fp;
	return true;
}

/*
 * Returns the kind of runtime that w->code may belong to. Of code in files, only some
 * in two runtimes' own is like what they generate.
 */
static enum sfu_runtime_kind find_runtime(struct sfu_walker *w)
{
	const struct sfu_table *table = w->code.table;

	if (w->code.is_probe ||
	    (w->code.is_file &&
	     (!table || (table->runtime.kind != SFU_RUNTIME_V8 &&
			 table->runtime.kind != SFU_RUNTIME_LUAJIT))))
		return SFU_RUNTIME_NONE;
	if (!w->knows_runtime && !sfu_env_runtime(w->env, &w->runtime))
		w->runtime.table = NULL;
	w->knows_runtime = true;
	return w->runtime.table && (!table || table == w->runtime.table) ?
		       w->runtime.table->runtime.kind :
		       SFU_RUNTIME_NONE;
}

/* On AArch64, the builtin through which C++ enters V8 has more above its record. */
bool sfu_runtime_keeps_fp(struct sfu_walker *w, u64 ra)
{
	return (sfu_is_x86(w) || !w->code.is_file) &&
	       find_runtime(w) == SFU_RUNTIME_V8 &&
	       !sfu_env_registration(w->env, ra - 1);
}

static bool step_in(struct sfu_walker *w, const struct sfu_code *file,
		    enum sfu_end *end)
{
	const struct sfu_runtime *runtime = &file->table->runtime;

	*end = SFU_GO_ON;
	switch (runtime->kind) {
	case SFU_RUNTIME_HOTSPOT:
		return sfu_step_in_hotspot(w, file, end);
	case SFU_RUNTIME_ERLANG:
		return sfu_step_in_erlang(w, file, end);
	case SFU_RUNTIME_LUAJIT:
		return sfu_step_in_luajit(w, file, end);
	case SFU_RUNTIME_V8:
		return w->interrupted && sfu_step_in_v8(w);
	case SFU_RUNTIME_FIXED_FRAMES:
		/* Its helpers have other frames, but call no more of its code. */
		return (!w->nr_emulated++ &&
			sfu_step_in_function(w, SFU_MAX_FUNCTION_INSTRUCTIONS,
					     NULL)) ||
		       step_by_fixed_frame(w, &runtime->fixed);
	case SFU_RUNTIME_FUNCTIONS:
		return step_in_any_function(w);
	default:
		return false;
	}
}

bool sfu_step_in_runtime(struct sfu_walker *w, enum sfu_end *end)
{
	enum sfu_end result;

	if (w->sp_inexact || !sfu_walker_find_code(w, w->pc - !w->pc_exact) ||
	    !find_runtime(w) || !sfu_env_spend(w->env, COST_ATTEMPT) ||
	    !step_in(w, &w->runtime, &result))
		return false;
	*end = result;
	w->last_unusual = w->trace->nr_frames - 1;
	if (w->runtime.table->runtime.kind != SFU_RUNTIME_HOTSPOT)
		sfu_walker_lose_saved(w);
	w->guessed = true;
	return true;
}
