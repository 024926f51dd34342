/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks of the current task's user stack. */
#ifndef _SFU_SAMPLE_H
#define _SFU_SAMPLE_H

#include "space.h"

/* Any context. Everything else keeps the kernel's own walk. */
static inline bool sfu_can_walk(struct pt_regs *regs)
{
	return current->mm && sfu_regs_are_native(regs) &&
	       !(current->flags & (SFU_PF_NO_USER_CODE | PF_VCPU));
}

/* Any context. Fills @trace, of which frames and max_frames must be set. */
void sfu_sample_now(struct pt_regs *regs, struct sfu_trace *trace);

/* Would a walk that may wait get further than this one? */
static inline bool sfu_trace_is_curable(const struct sfu_trace *trace)
{
	return trace->wants_table ||
	       (trace->wants_page && trace->end > SFU_END_DEPTH) ||
	       (trace->wants_page && trace->nr_guessed);
}

/*
 * May sleep. Faults pages in and waits for tables, until @deadline. Starts at
 * the innermost frame if @from is NULL.
 */
void sfu_sample_patiently(struct pt_regs *regs,
			  const struct sfu_resume_point *from,
			  struct sfu_trace *trace, unsigned long deadline);

#endif /* _SFU_SAMPLE_H */
