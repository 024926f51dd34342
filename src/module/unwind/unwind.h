/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks the current task's user stack. */
#ifndef _SFU_UNWIND_UNWIND_H
#define _SFU_UNWIND_UNWIND_H

#include <sfu/walk.h>

#include "compat/compat.h"

/* Any context. If this is false, the kernel's own walk is used. */
static inline bool sfu_can_unwind(struct pt_regs *regs)
{
	return current->mm && sfu_regs_are_64bit_user(regs) &&
	       !(current->flags & (SFU_PF_NO_USER_CODE | PF_VCPU));
}

/* Any context. Fills @trace, of which frames and max_frames must be set. */
void sfu_unwind_atomic(struct pt_regs *regs, struct sfu_trace *trace);

/* Any context. Could sfu_unwind_faultable() get further than this walk did? */
static inline bool sfu_trace_is_retryable(const struct sfu_trace *trace)
{
	return trace->wants_table ||
	       (trace->wants_page && trace->end > SFU_END_DEPTH) ||
	       (trace->wants_page && trace->nr_guessed);
}

/*
 * May sleep. Faults pages in and waits for tables, until @deadline. Starts at
 * the innermost frame if @from is NULL.
 */
void sfu_unwind_faultable(struct pt_regs *regs,
			  const struct sfu_resume_point *from,
			  struct sfu_trace *trace, unsigned long deadline);

#endif /* _SFU_UNWIND_UNWIND_H */
