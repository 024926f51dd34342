// SPDX-License-Identifier: GPL-2.0-only
#include <linux/perf_event.h>

#define CREATE_TRACE_POINTS
#include "table/trace.h"

#ifdef CONFIG_EVENT_TRACING

#define FIELD(name) offsetof(struct trace_event_raw_sframe_walk_end, name)
static_assert(FIELD(binary) - FIELD(ip) ==
	      offsetof(struct sfu_walk_end, binary));

/*
 * An ordinary user must set exclude_kernel, with which no tracepoint ever fires. This
 * one is about user space, so it may, if the sample has nothing but its fields.
 */
static int admit(struct trace_event_call *call, struct perf_event *event)
{
	if (event->attach_state & PERF_ATTACH_TASK &&
	    event->attr.sample_type == (PERF_SAMPLE_TID | PERF_SAMPLE_RAW))
		event->attr.exclude_kernel = false;
	return 0;
}

/* It says nothing of other processes, so a user may have it for their own. */
void __init sfu_trace_init(void)
{
	event_sframe_walk_end.flags |= TRACE_EVENT_FL_CAP_ANY;
	event_sframe_walk_end.perf_perm = admit;
}

int sfu_trace_describe(struct sfu_trace_info *info)
{
	info->id = event_sframe_walk_end.event.type;
	info->offset = FIELD(ip);
	return info->id ? 0 : -EOPNOTSUPP;
}

#else

void __init sfu_trace_init(void)
{
}

int sfu_trace_describe(struct sfu_trace_info *info)
{
	return -EOPNOTSUPP;
}

#endif
