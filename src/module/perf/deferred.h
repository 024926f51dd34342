/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Deferral. When a walk stops at something that may yet come, its perf sample is
 * held back until the walk can be finished. This decides which samples are held.
 * Documentation/deferral.rst has the whole story.
 */
#ifndef _SFU_PERF_DEFERRED_H
#define _SFU_PERF_DEFERRED_H

#include <linux/percpu.h>
#include <linux/perf_event.h>

#include "unwind/unwind.h"

/* A bit for each level of interrupt whose last walk on this CPU was retryable. */
DECLARE_PER_CPU(unsigned int, sfu_retryable_levels);

void sfu_deferred_keep_note(const struct sfu_trace *trace, bool has_marker);

/* Any context. To be called after each walk for perf or BPF. */
static __always_inline void sfu_deferred_note_walk(const struct sfu_trace *trace,
						   bool has_marker)
{
	if (unlikely(sfu_trace_may_lack_frames(trace) ||
		     raw_cpu_read(sfu_retryable_levels)))
		sfu_deferred_keep_note(trace, has_marker);
}

/* Any context. False if the sample that is being prepared needs no holding. */
static __always_inline bool sfu_deferred_may_be_needed(void)
{
	return unlikely(raw_cpu_read(sfu_retryable_levels));
}

/* Any context. If this returns true, the sample will be written exactly once. */
bool sfu_deferred_hold(struct perf_event *event,
		       struct perf_event_header *header,
		       struct perf_sample_data *data);

/* Atomic. The same, for the record that tells @event of the current task's exit. */
bool sfu_deferred_hold_exit(struct perf_event *event);

/* May sleep. After a stop, frees the memory. False if a task is still using some. */
bool sfu_deferred_release(void);

#endif /* _SFU_PERF_DEFERRED_H */
