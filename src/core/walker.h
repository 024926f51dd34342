/* SPDX-License-Identifier: GPL-2.0-only */
/* The state of a walk, shared by the fast path, the slow path and guessing. */
#ifndef _SFU_WALKER_H
#define _SFU_WALKER_H

#include <sfu/walk.h>
#include <sfu_env.h>

/* What a step returns if the walk goes on. */
#define SFU_GO_ON SFU_NR_ENDS

enum sfu_rbx_state {
	SFU_RBX_LIVE,
	SFU_RBX_IN_SLOT,
	SFU_RBX_UNKNOWN,
	SFU_RBX_IGNORED, /* the fast path has not tracked it */
};

struct sfu_walker {
	struct sfu_env *env;
	struct sfu_trace *trace;
	u64 pc, sp;
	/* Most frames never need fp, so it is read from its slot on demand. */
	u64 fp, fp_slot;
	u64 rbx_slot;
	/* Holds the live registers; if 0, they come from the environment. */
	u64 signal_frame;
	struct sfu_code code; /* the range seen last */
	/* Index of the first frame that was found from an assumed sp, or 0. */
	u32 assumed_sp_from;
	u8 rbx;
	bool pc_exact; /* pc is not a return address */
	bool interrupted; /* all registers are live */
	bool guessed; /* a frame since the interrupted one had no rule */
	bool sp_inexact; /* sp is only a lower bound */
	bool keeps_fp; /* this frame's SFrame promises frame pointers */
	bool needs_rbx; /* walk again, on the slow path only */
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

/* These return why the walk would end here if they find no rule. */
enum sfu_end sfu_find_in_mapped_sframe(struct sfu_walker *w, u64 address,
				       struct sfu_rule *rule);
enum sfu_end sfu_find_registered(struct sfu_walker *w,
				 const struct sfu_registration *registration,
				 u64 address, struct sfu_rule *rule);

enum sfu_end sfu_step_by_rule(struct sfu_walker *w, const struct sfu_rule *rule);
enum sfu_end sfu_step_over_signal(struct sfu_walker *w);

bool sfu_at_signal_trampoline(struct sfu_walker *w);
bool sfu_step_by_guess(struct sfu_walker *w);

#endif /* _SFU_WALKER_H */
