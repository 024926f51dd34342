/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls that a thread has really made. Nothing here looks at CFI. */
#ifndef _STEP_CHECK_SHADOW_H
#define _STEP_CHECK_SHADOW_H

#include "machine.h"
#include "sampler.h"

struct call {
	u64 return_address;
	u64 sp; /* the caller's, once the call has returned */
};

struct calls {
	VECTOR(struct call) list; /* outermost first */
	u64 last_return;
};

struct shadow {
	struct calls now;
	VECTOR(struct calls) suspended; /* other fibers */
};

void shadow_push(struct shadow *shadow, u64 return_address, u64 sp);
void shadow_copy(struct shadow *to, const struct shadow *from);
/*
 * Call after a return or computed jump. True if it was a non-local jump or a
 * stack switch.
 */
bool shadow_after_jump(struct shadow *shadow, pid_t tid, const struct cpu *cpu);
void shadow_stack(const struct shadow *shadow, u64 pc, struct stack *stack);

#endif /* _STEP_CHECK_SHADOW_H */
