/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Deferral. When a walk stops at a missing page or table, its perf sample is held
 * back. The task repeats the walk in task_work, where it may sleep, and then the
 * sample is written with the complete stack.
 */
#ifndef _SFU_PERF_DEFERRED_H
#define _SFU_PERF_DEFERRED_H

#include <linux/percpu.h>
#include <linux/perf_event.h>

#include "unwind/unwind.h"

/*
 * Was this CPU's last walk retryable? An interrupt may walk between that walk and
 * the sample's output. Then a sample is only held needlessly, or written cut.
 */
DECLARE_PER_CPU(bool, sfu_last_walk_retryable);
/* Where the last walk in an NMI stopped. Nothing interrupts an NMI to change it. */
DECLARE_PER_CPU(struct sfu_resume_point, sfu_last_nmi_resume);

/* Any context. To be called after each walk that may be for a perf sample. */
static __always_inline void sfu_deferred_note_walk(const struct sfu_trace *trace)
{
	bool retryable = sfu_trace_is_retryable(trace);

	raw_cpu_write(sfu_last_walk_retryable, retryable);
	if (unlikely(retryable) && in_nmi())
		*this_cpu_ptr(&sfu_last_nmi_resume) = trace->resume;
}

/*
 * Any context. Can samples of @event be held? Not if its ring is tied to no CPU,
 * since then only its task may write it. Nor can AUX data, a stack dump or a
 * count towards wakeup_events be produced later.
 */
static __always_inline bool sfu_deferred_applies(const struct perf_event *event)
{
	const u64 types = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_AUX |
			  PERF_SAMPLE_STACK_USER;

	return (event->attr.sample_type & types) == PERF_SAMPLE_CALLCHAIN &&
	       event->cpu >= 0 && !event->attr.exclude_callchain_user &&
	       (event->attr.watermark || !event->attr.wakeup_events);
}

/* Any context. If this returns true, the sample will be written exactly once. */
bool sfu_deferred_hold(struct perf_event *event,
		       struct perf_event_header *header,
		       struct perf_sample_data *data, struct pt_regs *regs);

/* Atomic, with interrupts on. Writes the samples held for @event's ring. */
void sfu_deferred_flush(struct perf_event *event, bool disabling);
/* Atomic, with interrupts on. Writes the current task's, if it is exiting. */
void sfu_deferred_flush_exiting(void);

/* These may sleep. Stopping writes all held samples. */
int sfu_deferred_start(void);
void sfu_deferred_stop(void);
/* After a stop, frees the queues. False if a task is still using a sample. */
bool sfu_deferred_release(void);

#endif /* _SFU_PERF_DEFERRED_H */
