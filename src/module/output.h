/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes over the writing of perf samples, so that a cut one can be held back. */
#ifndef _SFU_OUTPUT_H
#define _SFU_OUTPUT_H

#include <linux/percpu.h>

#include "sample.h"

/*
 * Was this CPU's last walk curable? Only a hint, since an interrupt may walk in
 * between: then a sample is held in vain, or written as it is.
 */
DECLARE_PER_CPU(bool, sfu_last_walk_curable);
/* Nothing comes between in an NMI, so this one is exact. */
DECLARE_PER_CPU(struct sfu_resume_point, sfu_last_nmi_miss);

static __always_inline void sfu_output_note(const struct sfu_trace *trace)
{
	bool curable = sfu_trace_is_curable(trace);

	raw_cpu_write(sfu_last_walk_curable, curable);
	if (unlikely(curable) && in_nmi())
		*this_cpu_ptr(&sfu_last_nmi_miss) = trace->resume;
}

/* These may sleep. Deferral is optional, so none of them fails. */
void sfu_output_init(void);
void sfu_output_exit(void);
void sfu_output_start(void);
void sfu_output_stop(void);
/* After a stop. False if a task is still at work on a sample. */
bool sfu_output_release(void);

#endif /* _SFU_OUTPUT_H */
