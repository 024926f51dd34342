// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <inttypes.h>

#include "java.h"

static u64 interpreter, interpreter_size;

void java_find_interpreter(const char *path)
{
	FILE *file = fopen(path, "r");

	if (!file || fscanf(file, "%" SCNx64 " %" SCNx64, &interpreter,
			    &interpreter_size) != 2)
		err(1, "%s", path);
	fclose(file);
}

static bool interprets(u64 pc)
{
	return pc - interpreter < interpreter_size;
}

/* A frame is in a call from when it notes its sp at fp - 16, until that is 0 again. */
static bool begins_call(pid_t tid, u64 pc)
{
	u8 code[4];

	if (!interprets(pc) || !process_read(tid, pc, code, sizeof(code)))
		return false;
	if (SFU_HOST_ARCH == SFU_X86_64)
		return (sfu_le32(code) & 0xffc7fffb) == 0xf0458948;
	return (sfu_le32(code) ^ 0xf81f03a0) < 31;
}

void java_follow(struct shadow *shadow, pid_t tid, u64 from, bool has_jumped,
		 const struct cpu *cpu)
{
	struct calls *calls = &shadow->now;
	const struct call *call = &calls->list.items[calls->list.count - 1];

	if (begins_call(tid, from))
		shadow_push(shadow, machine_return_address(tid, cpu), 0);
	/* Adapters move sp, so only the address tells a return. */
	else if (has_jumped && call->return_address == cpu->pc)
		calls->list.count--;
}

void java_stack(const struct shadow *shadow, u64 pc, struct stack *stack)
{
	size_t left = shadow->now.list.count;

	stack->frames[0] = pc;
	for (stack->count = 1; left-- && stack->count < MAX_FRAMES;) {
		const struct call *call = &shadow->now.list.items[left];

		if (!call->sp || !interprets(call->return_address) ||
		    !interprets(pc))
			stack->frames[stack->count++] = call->return_address;
		pc = call->return_address;
	}
}
