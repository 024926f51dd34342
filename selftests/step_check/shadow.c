// SPDX-License-Identifier: GPL-2.0-only
/* Keeps a shadow stack across calls, returns, longjmp and fiber switches. */
#include <stdlib.h>

#include "shadow.h"

/* The fibers of the test programs lie further than this from other stacks. */
#define OTHER_STACK (16 << 20)

void shadow_push(struct shadow *shadow, u64 return_address, u64 sp)
{
	vector_add(&shadow->now.list, (struct call){ return_address, sp });
}

void shadow_copy(struct shadow *to, const struct shadow *from)
{
	const struct call *call;

	vector_for_each(call, &from->now.list)
		vector_add(&to->now.list, *call);
}

static const struct call *innermost(const struct calls *calls)
{
	return calls->list.count ? &calls->list.items[calls->list.count - 1] :
				   NULL;
}

static bool is_on_stack(const struct calls *calls, u64 sp)
{
	const struct call *call = innermost(calls);

	return call && llabs((s64)(call->sp - sp)) < OTHER_STACK;
}

static struct calls *find_fiber(struct shadow *shadow, u64 sp)
{
	struct calls *fiber;

	vector_for_each(fiber, &shadow->suspended)
		if (is_on_stack(fiber, sp))
			return fiber;
	return NULL;
}

/* Returns false if the fiber has never run. */
static bool switch_fiber(struct shadow *shadow, u64 sp)
{
	struct calls *fiber = find_fiber(shadow, sp), left = shadow->now;

	if (fiber) {
		shadow->now = *fiber;
		*fiber = left;
		return true;
	}
	vector_add(&shadow->suspended, left);
	shadow->now = (struct calls){ { NULL } };
	return false;
}

/* longjmp and exceptions leave every call that was made at or below sp. */
static bool leave_calls(struct calls *calls, u64 sp, bool surely)
{
	const struct call *call = innermost(calls);

	/* An AArch64 tail call has the sp of the call that it continues. */
	if (!call || call->sp > sp ||
	    (call->sp == sp && SFU_HOST_ARCH == SFU_ARM64 && !surely))
		return false;
	while ((call = innermost(calls)) && call->sp <= sp)
		calls->list.count--;
	return true;
}

/*
 * Go grows a stack by moving it, and then jumps to the return address of the
 * call that asked for more. The calls that remain have a new, unknown sp.
 */
static bool resume_moved_stack(struct calls *calls, const struct cpu *cpu)
{
	size_t i = calls->list.count;
	const struct call *call;

	/* An exception's handler may lie at a return address too. */
	vector_for_each(call, &calls->list)
		if (call->sp == cpu->sp)
			return false;
	while (i && calls->list.items[i - 1].return_address != cpu->pc)
		i--;
	if (!i || i == calls->list.count)
		return false;
	calls->list.count = --i;
	while (i--)
		calls->list.items[i].sp = 0;
	return true;
}

bool shadow_after_jump(struct shadow *shadow, pid_t tid, const struct cpu *cpu)
{
	const struct call *call = innermost(&shadow->now);
	u64 first;

	if (call && call->return_address == cpu->pc &&
	    (!call->sp || call->sp == cpu->sp)) {
		shadow->now.list.count--;
		shadow->now.last_return = cpu->pc;
		return false;
	}
	/* libffi moves its own return address up the stack, and then jumps. */
	if (call && SFU_HOST_ARCH == SFU_X86_64 && call->sp <= cpu->sp &&
	    machine_return_address(tid, cpu) == call->return_address)
		return false;
	if (resume_moved_stack(&shadow->now, cpu))
		return true;
	if (call ? !call->sp : !find_fiber(shadow, cpu->sp))
		return false;
	if (is_on_stack(&shadow->now, cpu->sp))
		return leave_calls(&shadow->now, cpu->sp, false);

	if (switch_fiber(shadow, cpu->sp)) {
		leave_calls(&shadow->now, cpu->sp, true);
		return true;
	}
	first = machine_return_address(tid, cpu);
	if (first)
		shadow_push(shadow, first,
			    cpu->sp + sfu_call_push(SFU_HOST_ARCH));
	return true;
}

void shadow_stack(const struct shadow *shadow, u64 pc, struct stack *stack)
{
	size_t left = shadow->now.list.count;

	stack->frames[0] = pc;
	for (stack->count = 1; left-- && stack->count < MAX_FRAMES;
	     stack->count++)
		stack->frames[stack->count] =
			shadow->now.list.items[left].return_address;
}
