// SPDX-License-Identifier: GPL-2.0-only
/*
 * LuaJIT's interpreter jumps to a trace, which runs in the interpreter's frame and
 * moves sp down by as much as it needs. The frame can be recognised, because it
 * points to a lua_State that points back to it.
 */
#include "runtime.h"

#define MAX_EXTENSION 2560
#define MAX_INNER_FRAMES 4
#define FRAME_FLAGS 3 /* in the low bits of the pointer to the frame */

static bool is_frame(struct sfu_walker *w, const struct sfu_luajit *layout,
		     const struct sfu_rule *rule, u64 at)
{
	u64 ra, state, link, frame;
	u32 i;

	if (!sfu_walker_read(w, at + rule->cfa.offset + rule->ra.offset, &ra) ||
	    !sfu_walker_find_code(w, sfu_env_strip(w->env, ra)) ||
	    !sfu_walker_read(w, at + layout->frame_state, &state))
		return false;
	/* The code that a trace calls, such as the compiler, may have made more. */
	link = state + layout->state_frame;
	for (i = 0; i < MAX_INNER_FRAMES; i++) {
		if (!sfu_env_spend(w->env, 20) ||
		    !sfu_env_read(w->env, link, &frame))
			return false;
		frame &= ~(u64)FRAME_FLAGS;
		if (frame >= at)
			return frame == at;
		link = frame + layout->frame_previous;
	}
	return false;
}

bool sfu_step_in_luajit(struct sfu_walker *w, const struct sfu_code *file,
			enum sfu_end *end)
{
	const struct sfu_luajit *layout = &file->table->runtime.luajit;
	bool in_file = w->code.is_file;
	struct sfu_rule rule;
	u64 way_out = 0, at;

	/* A trace never returns, unlike its helpers and the code of other JITs. */
	if (sfu_step_in_function(w, SFU_MAX_FUNCTION_INSTRUCTIONS, &way_out))
		return true;
	if (!in_file && way_out - file->start >= file->size)
		return false;
	sfu_table_find(file->table, sfu_env_arch(w->env), layout->interpreter,
		       &rule);
	*end = SFU_END_RUNTIME_FRAME;
	for (at = w->sp; at - w->sp <= MAX_EXTENSION; at += 8) {
		if (rule.kind != SFU_RULE_FRAME || !sfu_env_spend(w->env, 20))
			break;
		if (is_frame(w, layout, &rule, at)) {
			w->sp = at;
			*end = sfu_step_by_rule(w, &rule);
			break;
		}
	}
	return true;
}
