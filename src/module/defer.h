/* SPDX-License-Identifier: GPL-2.0-only */
/* Holds a perf sample until its task has finished the walk, or time is up. */
#ifndef _SFU_DEFER_H
#define _SFU_DEFER_H

#include <linux/perf_event.h>

/*
 * Any context. A ring tied to no CPU can be written by its task alone, and
 * AUX data, stack dumps and wake-up counts cannot be produced later.
 */
static __always_inline bool sfu_defer_applies(const struct perf_event *event)
{
	const u64 types = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_AUX |
			  PERF_SAMPLE_STACK_USER;

	return (event->attr.sample_type & types) == PERF_SAMPLE_CALLCHAIN &&
	       event->cpu >= 0 && !event->attr.exclude_callchain_user &&
	       (event->attr.watermark || !event->attr.wakeup_events);
}

/* Any context. If this returns true, the sample will be written exactly once. */
bool sfu_defer_hold(struct perf_event *event, struct perf_event_header *header,
		    struct perf_sample_data *data, struct pt_regs *regs);

/* Atomic, with interrupts on. Writes what is held for @event's ring. */
void sfu_defer_flush(struct perf_event *event, bool disabling);
/* Likewise, for the current task's samples, if it is exiting. */
void sfu_defer_flush_exiting(void);

/* These may sleep. Stopping writes all that is held. */
int sfu_defer_start(void);
void sfu_defer_stop(void);
bool sfu_defer_release(void);

#endif /* _SFU_DEFER_H */
