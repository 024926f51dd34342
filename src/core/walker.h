/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of a walk, shared by the fast path, the slow path and guessing. */
#ifndef _SFU_WALKER_H
#define _SFU_WALKER_H

#include <sfu/walk.h>
#include <sfu_env.h>

/* What a step returns if the walk goes on. */
#define SFU_GO_ON SFU_NR_ENDS

/* The Python frames that come next; see runtime/python.c. */
struct sfu_python_run {
	u64 marker; /* 0 if there are none */
	u64 first, stop; /* its newest frame, and the one after its oldest */
	u64 next; /* where the next run is found */
};

struct sfu_walker {
	struct sfu_env *env;
	struct sfu_trace *trace;
	u64 pc, sp;
	/* Most frames never need fp, so it is read from its slot on demand. */
	u64 fp, fp_slot;
	u64 saved_slots[SFU_MAX_SAVED];
	u64 link; /* x30, in the frame whose index is link_frame */
	u64 loop_cfa; /* of an earlier switch of stacks; see note_switch() */
	/* Holds the live registers; if 0, they come from the environment. */
	u64 signal_frame;
	struct sfu_code code; /* the range seen last */
	struct sfu_code runtime; /* its file; without a table if there is none */
	struct sfu_python_run python;
	/* The next four are indexes of frames, or 0 if there is no such frame. */
	u32 first_switch; /* the first that did not lie above its callee */
	u32 assumed_sp_from; /* the first that was found from an assumed sp */
	u32 link_frame;
	u32 last_unusual; /* the last that need not follow a call */
	u16 nr_switches;
	u16 nr_emulated; /* frames for which the emulator has been tried */
	/* A bit for each callee-saved register. With neither set, it is lost. */
	u16 saved_in_slot, saved_live;
	bool pc_exact; /* pc is not a return address */
	bool interrupted; /* all registers are live */
	bool guessed; /* a frame since the interrupted one had no rule */
	bool sp_inexact; /* sp is only a lower bound */
	bool needs_saved; /* a rule has asked for a lost callee-saved register */
	bool repeated; /* the walk has started again, to recover one */
	bool knows_runtime; /* it has been looked for */
	bool keeps_fp; /* this frame's SFrame promises frame pointers */
};

static __always_inline bool sfu_walker_read(struct sfu_walker *w, u64 address,
					    u64 *word)
{
	if (likely(sfu_env_read(w->env, address, word)))
		return true;
	if (!w->trace->wants_page)
		w->trace->wants_page = address;
	return false;
}

static __always_inline bool sfu_walker_read_fp(struct sfu_walker *w)
{
	if (w->fp_slot && !sfu_walker_read(w, w->fp_slot, &w->fp))
		return false;
	w->fp_slot = 0;
	return true;
}

/* Makes w->code the range around @address, if there is one. */
static __always_inline bool sfu_walker_find_code(struct sfu_walker *w,
						 u64 address)
{
	return address - w->code.start < w->code.size ||
	       sfu_env_code(w->env, address, &w->code);
}

static inline void sfu_walker_return(struct sfu_walker *w, u64 pc, u64 sp)
{
	w->pc = sfu_env_strip(w->env, pc);
	w->sp = sp;
	w->pc_exact = false;
	w->interrupted = false;
}

static __always_inline void sfu_walker_lose_saved(struct sfu_walker *w)
{
	w->saved_live = 0;
	w->saved_in_slot = 0;
}

/* These return why the walk would end here if they find no rule. */
enum sfu_end sfu_find_in_mapped_sframe(struct sfu_walker *w, u64 address,
				       struct sfu_rule *rule);
enum sfu_end sfu_find_registered(struct sfu_walker *w,
				 const struct sfu_jit_range *registration,
				 u64 address, struct sfu_rule *rule);

/* A register of the innermost frame, or of the one that a signal interrupted. */
enum sfu_end sfu_live_register(struct sfu_walker *w, u8 reg, u64 *value);
/* A register of the current frame, if the walk knows it. */
enum sfu_end sfu_register_value(struct sfu_walker *w, u8 reg, u64 *value);
enum sfu_end sfu_step_by_rule(struct sfu_walker *w, const struct sfu_rule *rule);
enum sfu_end sfu_step_over_signal(struct sfu_walker *w);

/* These read the process's code. */
enum sfu_call { SFU_CALL, SFU_NO_CALL, SFU_CALL_UNREADABLE };
enum sfu_call sfu_call_before(struct sfu_walker *w, u64 ra, u64 *target);
bool sfu_is_stale(struct sfu_walker *w, u64 ra);
bool sfu_returns_to_sigreturn(struct sfu_walker *w, u64 pc);
bool sfu_at_signal_trampoline(struct sfu_walker *w);
int sfu_depth_outside_record(struct sfu_walker *w, bool *inexact);
int sfu_x86_depth_to_return(struct sfu_walker *w);
bool sfu_at_x86_stub(struct sfu_walker *w);
bool sfu_starts_with_record(struct sfu_walker *w, u64 function);

/* Returns @end if it cannot make a guess. */
enum sfu_end sfu_step_by_guess(struct sfu_walker *w, enum sfu_end end);

/* Spares the frames of other JITs the two calls below. */
static __always_inline bool sfu_lacks_runtime(const struct sfu_walker *w)
{
	return w->knows_runtime && !w->runtime.table;
}

/* Does the frame from @sp to @cfa execute the next Python frames? */
static __always_inline bool sfu_holds_marker(const struct sfu_walker *w, u64 sp,
					     u64 cfa)
{
	return w->python.marker >= sp && w->python.marker < cfa &&
	       w->python.marker;
}

#ifndef SFU_NO_RUNTIMES
/* A walk that @resumes skips the Python frames that lie below its sp. */
void sfu_python_start(struct sfu_walker *w, bool resumes);
/* After a step from @callee_sp, through a frame that holds the marker. */
void sfu_python_add_frames(struct sfu_walker *w, u64 callee_sp);
/*
 * For code without a rule. It may add further frames to the trace. Returns false,
 * with nothing changed, if no runtime accounts for the code.
 */
bool sfu_step_in_runtime(struct sfu_walker *w, enum sfu_end *end);
/* Does the code that made a call from before @ra keep a frame pointer there? */
bool sfu_runtime_keeps_fp(struct sfu_walker *w, u64 ra);
#else
static inline void sfu_python_start(struct sfu_walker *w, bool resumes)
{
}

static inline void sfu_python_add_frames(struct sfu_walker *w, u64 callee_sp)
{
}

static inline bool sfu_step_in_runtime(struct sfu_walker *w, enum sfu_end *end)
{
	return false;
}

static inline bool sfu_runtime_keeps_fp(struct sfu_walker *w, u64 ra)
{
	return false;
}
#endif

#endif /* _SFU_WALKER_H */
