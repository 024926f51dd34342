// SPDX-License-Identifier: GPL-2.0-only
/* The rules for Go's switches between stacks. */
#include <stdlib.h>
#include <string.h>

#include "go_rows.h"

static u8 g_register(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? GO_X86_G : GO_ARM64_G;
}

/*
 * Go has no callee-saved registers. The g register does change, but on one
 * thread every value of it leads to the same m, which is all that rules want.
 */
struct sfu_rule go_plain_rule(enum sfu_arch arch, s32 depth)
{
	struct sfu_rule rule = sfu_plain_rule(arch, depth);

	rule.saved = sfu_saved_with(sfu_saved_all_lost(arch),
				    sfu_saved_index(arch, g_register(arch)),
				    SFU_SAVED_SAME);
	return rule;
}

struct sfu_location go_field(u8 reg, s32 offset)
{
	return (struct sfu_location){ offset, SFU_BASE_REGISTER, reg, true, 0 };
}

struct sfu_location go_in_g(s32 offset)
{
	return go_field(SFU_POINTER, offset);
}

void go_use_curg(const struct go_runtime *runtime, struct sfu_rule *rule)
{
	rule->pointer = (struct sfu_pointer){ { GO_G_M, runtime->curg },
					      g_register(runtime->arch),
					      2 };
	rule->cfa = go_in_g(GO_G_SP);
}

/*
 * Once the thread has let go of the goroutine, curg is null, and the goroutine
 * may be running elsewhere. The thread's stack then ends here.
 */
struct sfu_rule go_suspended_rule(const struct go_runtime *runtime)
{
	struct sfu_rule rule = go_plain_rule(runtime->arch, 0);

	go_use_curg(runtime, &rule);
	rule.flags = SFU_RULE_DETACHES;
	rule.ra = go_in_g(GO_G_PC);
	rule.fp = (struct sfu_location){ .base = SFU_BASE_LOST };
	return rule;
}

/*
 * gogo has no frame on the new stack. A walk accepts an empty frame only if its
 * return address is in a register, so the pointer loads it.
 */
struct sfu_rule go_resuming_rule(enum sfu_arch arch, u8 buf)
{
	struct sfu_rule rule = go_plain_rule(arch, -sfu_call_push(arch));

	rule.pointer = (struct sfu_pointer){ { GO_BUF_PC }, buf, 1 };
	rule.ra = sfu_in_register(SFU_POINTER, 0);
	return rule;
}

void go_use_depth(enum sfu_arch arch, u8 g_at, u8 depth_at,
		  struct sfu_rule *rule)
{
	rule->pointer =
		(struct sfu_pointer){ { g_at }, sfu_sp_register(arch), 1 };
	rule->cfa = go_in_g(GO_G_STACK_TOP);
	rule->flags |= SFU_RULE_DEPTH;
	rule->depth_at = depth_at;
}

/* The rule of mcall finds curg through g, and is outermost if that is lost. */
void go_lose_g(enum sfu_arch arch, struct row_list *list, u32 offset)
{
	size_t i;

	for (i = row_list_split(list, offset); i < list->rows.count; i++)
		if (list->rows.items[i].rule.kind == SFU_RULE_FRAME)
			list->rows.items[i].rule.saved =
				sfu_saved_all_lost(arch);
}

void go_mark_clone(struct row_list *list, struct sfu_rule rule, u32 after_call,
		   u32 child)
{
	const struct sfu_rule outermost = { .kind = SFU_RULE_OUTERMOST };

	rule.flags |= SFU_RULE_CLONE;
	row_list_replace(list, after_call, child, &rule);
	row_list_replace(list, child, list->size, &outermost);
}
