/* SPDX-License-Identifier: GPL-2.0-only */
/* The end of a perf record that is not a sample. */
#ifndef _SFU_PERF_SAMPLE_ID_H
#define _SFU_PERF_SAMPLE_ID_H

#include <linux/perf_event.h>

#define SFU_SAMPLE_ID_WORDS 6

/* Any context, with preemption off. Returns the end of what it has written. */
static inline u64 *sfu_put_sample_id(u64 *next, const struct perf_event *event,
				     u32 pid, u32 tid, u64 time)
{
	u64 type = event->attr.sample_id_all ? event->attr.sample_type : 0;
	const struct perf_event *owner = event->parent ?: event;

	if (type & PERF_SAMPLE_TID)
		*next++ = pid | (u64)tid << 32;
	if (type & PERF_SAMPLE_TIME)
		*next++ = time;
	if (type & PERF_SAMPLE_ID)
		*next++ = owner->id;
	if (type & PERF_SAMPLE_STREAM_ID)
		*next++ = event->id;
	if (type & PERF_SAMPLE_CPU)
		*next++ = smp_processor_id();
	if (type & PERF_SAMPLE_IDENTIFIER)
		*next++ = owner->id;
	return next;
}

#endif /* _SFU_PERF_SAMPLE_ID_H */
