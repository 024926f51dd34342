/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks the current task's user stack, or a copy of a stack. */
#ifndef _SFU_UNWIND_UNWIND_H
#define _SFU_UNWIND_UNWIND_H

#include <linux/sched/task_stack.h>

#include <sfu/walk.h>

#include "compat/compat.h"
#include "unwind/stack_copy.h"

/* Any context. If this is false, the kernel's own walk is used. */
static inline bool sfu_can_unwind(void)
{
	return current->mm &&
	       !(current->flags & (SFU_PF_NO_USER_CODE | PF_VCPU)) &&
	       sfu_regs_are_64bit_user(task_pt_regs(current));
}

/*
 * Any context. Fills @trace, whose frames, max_frames and may_name must be set. The walk
 * starts from the registers that the kernel saved on entry. Those that a PMU driver
 * passes on may mix the ip of one moment with the sp of another.
 */
void sfu_unwind_atomic(struct sfu_trace *trace);
/* The same, for a sample whose first walk has been counted already. */
void sfu_unwind_again(struct sfu_trace *trace);

/* Any context. Was the walk cut, or did it guess? */
static __always_inline bool
sfu_trace_may_lack_frames(const struct sfu_trace *trace)
{
	return trace->end > SFU_END_DEPTH || trace->nr_guessed;
}

/* Any context. Could a later walk do better than this one did? */
static inline bool sfu_trace_is_retryable(const struct sfu_trace *trace)
{
	return sfu_trace_may_lack_frames(trace) &&
	       (trace->wants_table || trace->wants_time || trace->wants_page);
}

/*
 * May sleep. Faults pages in until @deadline, and starts the fetches of missing
 * tables. Waits for those only if @may_wait. Starts at the innermost frame if
 * @from is NULL.
 */
void sfu_unwind_faultable(struct pt_regs *regs,
			  const struct sfu_resume_point *from,
			  struct sfu_trace *trace, unsigned long deadline,
			  bool may_wait);

/*
 * Any task, any context but NMI. The trace is empty if its frames are in doubt. If
 * it wants a table, copy->missed says which.
 */
void sfu_unwind_copy(struct sfu_stack_copy *copy, const struct pt_regs *regs,
		     struct sfu_trace *trace);

#endif /* _SFU_UNWIND_UNWIND_H */
