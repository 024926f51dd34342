/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the current task's user stack into a callchain, for perf or BPF. */
#ifndef _SFU_PERF_CALLCHAIN_H
#define _SFU_PERF_CALLCHAIN_H

#include "perf/deferred.h"

/* Any context, if sfu_can_unwind(). Returns how many frames it has added. */
static __always_inline u32 sfu_add_user_frames(
	struct perf_callchain_entry *entry, u32 room, bool has_marker)
{
	struct sfu_trace trace SFU_UNINITIALISED; /* the walk sets the rest */

	trace.frames = entry->ip + entry->nr;
	trace.max_frames = room;
	trace.may_name = true;
	sfu_unwind_atomic(&trace);
	entry->nr += trace.nr_frames;
	sfu_deferred_note_walk(&trace, has_marker);
	return trace.nr_frames;
}

#endif /* _SFU_PERF_CALLCHAIN_H */
