/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a perf sample its callchain before perf would make one. Any context. */
#ifndef _SFU_COMPAT_SAMPLE_H
#define _SFU_COMPAT_SAMPLE_H

#include <linux/perf_event.h>

/* Since 6.3, perf keeps a callchain that it is given and adds up the sizes. */
#ifdef SFU_HAVE_PREPARE_HEADER

static __always_inline bool sfu_may_set_callchain(
	const struct perf_event *event, const struct perf_sample_data *data)
{
#ifdef SFU_HAVE_DEFER_CALLCHAIN
	if (event->attr.defer_callchain)
		return false;
#endif
	return !(data->sample_flags & PERF_SAMPLE_CALLCHAIN);
}

static __always_inline void sfu_set_callchain(struct perf_sample_data *data,
					      struct perf_callchain_entry *chain)
{
	data->callchain = chain;
	data->dyn_size += (1 + chain->nr) * sizeof(u64);
	data->sample_flags |= PERF_SAMPLE_CALLCHAIN;
}

/* perf may go on to use the same data for another event. */
static __always_inline void sfu_unset_callchain(struct perf_sample_data *data)
{
	data->dyn_size -= (1 + data->callchain->nr) * sizeof(u64);
	data->sample_flags &= ~PERF_SAMPLE_CALLCHAIN;
	data->callchain = NULL;
}

#else
#define sfu_unset_callchain(data) ((void)0)
#define sfu_may_set_callchain(event, data) false
#define sfu_set_callchain(data, chain) ((void)(chain))
#endif

#endif /* _SFU_COMPAT_SAMPLE_H */
