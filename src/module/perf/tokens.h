/* SPDX-License-Identifier: GPL-2.0-only */
/* What perf needs in order to name the tokens in a sample. */
#ifndef _SFU_PERF_TOKENS_H
#define _SFU_PERF_TOKENS_H

#include <linux/perf_event.h>

#include "process/name_set.h"

/*
 * Any context, under RCU, between preparing a sample and writing it. @first_frame is
 * 0 unless the sample was taken in user mode.
 */
void sfu_tokens_prepare(struct perf_event *event, struct perf_sample_data *data,
			const struct sfu_name_set *set, u64 first_frame);

#endif /* _SFU_PERF_TOKENS_H */
