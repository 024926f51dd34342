/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The stepping code of each runtime. @file is the code of the runtime's own file,
 * whose table has the descriptor. Each returns false, having changed nothing, if
 * the frame is not its own. Otherwise it sets *@end, to SFU_GO_ON if it has stepped.
 */
#ifndef _SFU_RUNTIME_RUNTIME_H
#define _SFU_RUNTIME_RUNTIME_H

#include "emulate.h"

#define SFU_MAX_FUNCTION_INSTRUCTIONS 320
/* Code that is making or leaving a frame moves sp or fp within this many. */
#define SFU_STEADY_INSTRUCTIONS 24

bool sfu_step_in_hotspot(struct sfu_walker *w, const struct sfu_code *file,
			 enum sfu_end *end);
bool sfu_step_in_erlang(struct sfu_walker *w, const struct sfu_code *file,
			enum sfu_end *end);
bool sfu_step_in_luajit(struct sfu_walker *w, const struct sfu_code *file,
			enum sfu_end *end);
/* These two have stepped if they return true. */
bool sfu_step_in_v8(struct sfu_walker *w);
bool sfu_step_in_function(struct sfu_walker *w, u32 max_instructions,
			  u64 *way_out);

/* Is @ra in code, after a call? Sets *@target as sfu_call_before() does. */
static inline bool sfu_follows_call(struct sfu_walker *w, u64 ra, u64 *target)
{
	ra = sfu_env_strip(w->env, ra);
	if (!sfu_walker_find_code(w, ra))
		return false;
	switch (sfu_call_before(w, ra, target)) {
	case SFU_CALL:
		return true;
	case SFU_CALL_UNREADABLE:
		if (!w->trace->wants_page)
			w->trace->wants_page = ra - 1;
		return false;
	default:
		return false;
	}
}

/* For a runtime that steps through several frames. False if the trace is full. */
static __always_inline bool sfu_add_frame(struct sfu_walker *w, u32 cost)
{
	struct sfu_trace *trace = w->trace;

	if (trace->nr_frames == trace->max_frames ||
	    !sfu_env_spend(w->env, cost))
		return false;
	trace->frames[trace->nr_frames++] = w->pc;
	return true;
}

#endif /* _SFU_RUNTIME_RUNTIME_H */
