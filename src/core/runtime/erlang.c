// SPDX-License-Identifier: GPL-2.0-only
/*
 * An Erlang scheduler calls the generated code once, and that never returns. Its
 * one frame on the thread's stack holds a block to which a register always points.
 * The frames of Erlang functions are on stacks of their own.
 */
#include "runtime.h"

/* The block is aligned, and its size depends a little on the build. */
#define SEARCHED_WORDS 32

/* Searches downwards, since a tail call has left an old copy further down. */
static u64 find_return_slot(struct sfu_walker *w, u64 from, u64 ra)
{
	u64 at, word;

	for (at = from + 8 * (SEARCHED_WORDS - 1);
	     at - from < 8 * SEARCHED_WORDS; at -= 8)
		if (sfu_walker_read(w, at, &word) && word == ra)
			return at;
	return 0;
}

/* With "erl +JPperf", Erlang functions keep frame pointers. */
static void add_erlang_frames(struct sfu_walker *w)
{
	while (sfu_step_by_guess(w, SFU_END_RUNTIME_FRAME) == SFU_GO_ON &&
	       sfu_walker_find_code(w, w->pc) && !w->code.is_file &&
	       sfu_add_frame(w, SFU_COST_STEP))
		w->trace->nr_guessed++;
}

bool sfu_step_in_erlang(struct sfu_walker *w, const struct sfu_code *file,
			enum sfu_end *end)
{
	const struct sfu_erlang *layout = &file->table->runtime.erlang;
	u64 ra = file->bias + layout->return_address, base, slot, frame_layout;
	u8 reg = layout->base_register % sfu_nr_registers(sfu_env_arch(w->env));

	*end = sfu_register_value(w, reg, &base);
	if (*end != SFU_GO_ON)
		return true;
	slot = find_return_slot(w, base + layout->distance, ra);
	if (!slot)
		return false;
	if (layout->frame_layout &&
	    sfu_walker_read(w, file->bias + layout->frame_layout,
			    &frame_layout) &&
	    (u32)frame_layout)
		add_erlang_frames(w);
	sfu_walker_return(w, ra, slot + 8);
	w->sp_inexact = false;
	w->fp = 0;
	w->fp_slot = sfu_is_x86(w) ? 0 : slot - 8;
	return true;
}
