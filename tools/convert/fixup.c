// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "convert/analysis/decode.h"
#include "fixup.h"

#define PLT_HEADER_PUSH 16
#define MAX_CLONE_TAIL 48
#define MAX_PRELUDE 16
#define MAX_PADDING 64

/* Makes a row start at @start, within the draft, and returns its index. */
static size_t draft_split(struct draft *draft, u32 start)
{
	size_t index = draft->rows.count - 1;
	struct sfu_row *row;

	while (index && draft->rows.items[index].start > start)
		index--;
	if (draft->rows.items[index].start >= start)
		return index;
	vector_reserve(&draft->rows, 1);
	row = draft->rows.items + index;
	memmove(row + 1, row, (draft->rows.count++ - index) * sizeof(*row));
	row[1].start = start;
	return index + 1;
}

static bool loads_via_rbp(const struct sfu_location *location)
{
	return location->base == SFU_BASE_REGISTER && location->deref &&
	       location->reg == SFU_X86_RBP;
}

/*
 * GCC realigns a stack through a spare register (DRAP). Its epilogue restores
 * rbp and then does "lea -n(%reg), %rsp", but the CFI goes on saying that the
 * caller's rbp is at (%rbp).
 */
static void mend_drap_epilogue(struct image *image, struct draft *draft)
{
	const struct sfu_location same = { .base = SFU_BASE_SAME };
	size_t i;

	for (i = 1; i < draft->rows.count; i++) {
		struct sfu_row *row = &draft->rows.items[i];
		u32 size = 4, start = row->start;
		const u8 *code;

		if (!loads_via_rbp(&row->rule.fp) ||
		    !sfu_is_register(&row->rule.cfa, SFU_X86_RSP))
			continue;
		row->rule.fp = same;
		if (start - row[-1].start < size ||
		    !loads_via_rbp(&row[-1].rule.fp))
			continue;
		code = image_peek(image, draft->start + start - size, &size);
		if (code && size == 4 && (code[0] & 0xfe) == 0x48 &&
		    code[1] == 0x8d && (code[2] & 0xf8) == 0x60) {
			i = draft_split(draft, start - size);
			draft->rows.items[i].rule.fp = same;
		}
	}
}

static bool is_above_cfa(const struct sfu_rule *rule)
{
	return sfu_is_register(&rule->cfa, SFU_ARM64_SP) && !rule->cfa.offset &&
	       sfu_is_saved(&rule->ra) && rule->ra.offset == 8;
}

/*
 * glibc's AArch64 lazy resolver takes the CFA to be sp at its entry, below the
 * pair that the PLT has pushed. No other function starts with its return
 * address above the CFA.
 */
static void mend_lazy_resolver(struct draft *draft)
{
	const struct sfu_row *rows = draft->rows.items;
	struct sfu_row *row;

	if (!is_above_cfa(&rows[0].rule) &&
	    !(draft->rows.count > 1 && rows[1].start == 4 &&
	      is_above_cfa(&rows[1].rule)))
		return;
	vector_for_each(row, &draft->rows) {
		struct sfu_rule *rule = &row->rule;

		if (rule->kind != SFU_RULE_FRAME)
			continue;
		rule->cfa.offset += (u32)PLT_HEADER_PUSH;
		if (sfu_is_saved(&rule->fp))
			rule->fp.offset -= (u32)PLT_HEADER_PUSH;
		if (!rule->cfa.offset)
			rule->ra =
				(struct sfu_location){ .base = SFU_BASE_SAME };
		else if (sfu_is_saved(&rule->ra))
			rule->ra.offset -= (u32)PLT_HEADER_PUSH;
	}
}

/*
 * glibc's AArch64 _Fork() parks x30 in a register around a helper's call, and
 * says that the return address is there, though x30 no longer held it. A return
 * address that is in the same slot before and after has never left it.
 */
static void mend_parked_lr(struct draft *draft)
{
	size_t i;

	for (i = 1; i + 1 < draft->rows.count; i++) {
		struct sfu_row *row = &draft->rows.items[i];
		struct sfu_rule mended = row->rule;

		mended.ra = row[-1].rule.ra;
		if (row->rule.ra.base == SFU_BASE_REGISTER &&
		    sfu_is_saved(&mended.ra) &&
		    sfu_rule_equal(&mended, &row[-1].rule) &&
		    sfu_rule_equal(&mended, &row[1].rule))
			row->rule = mended;
	}
}

/* glibc's AArch64 roots say that they are such only after their landing pad. */
static void mend_late_root(struct draft *draft)
{
	struct sfu_row *rows = draft->rows.items;

	if (draft->rows.count > 1 && rows[1].start == 4 &&
	    rows[1].rule.kind == SFU_RULE_OUTERMOST)
		rows[0].rule = rows[1].rule;
}

void mend_function(struct image *image, struct draft *draft)
{
	if (image->arch == SFU_X86_64) {
		mend_drap_epilogue(image, draft);
	} else if (!draft->signal) {
		mend_lazy_resolver(draft);
		mend_parked_lr(draft);
		mend_late_root(draft);
	}
}

/* The address after a system call whose result is tested at once, or 0. */
static u64 find_tested_call(struct image *image, u64 first, u64 end)
{
	static const u8 x86[] = { 0x0f, 0x05, 0x48, 0x85, 0xc0 };
	static const u8 arm64[] = { 0x01, 0, 0, 0xd4, 0x1f, 0, 0, 0xf1 };
	bool is_x86 = image->arch == SFU_X86_64;
	u32 size = is_x86 ? sizeof(x86) : sizeof(arm64);
	u64 at;

	for (at = first; at + size < end; at++)
		if (image_matches(image, at, is_x86 ? x86 : arm64, size))
			return at + (is_x86 ? 2 : 4);
	return 0;
}

/*
 * Between clone's system call and the branch to the thread's outermost function,
 * two threads with different stacks run the same code. CFI cannot say that, so
 * it either describes the parent or ends early.
 */
static void mend_clone(struct image *image, struct draft *draft,
		       const struct draft *next)
{
	u64 end = draft->start + draft->size, after;
	size_t i;

	if (next->rows.items[0].rule.kind != SFU_RULE_OUTERMOST ||
	    next->start - end > MAX_CLONE_TAIL || draft->repeat ||
	    next->start - draft->start > U32_MAX)
		return;
	after = find_tested_call(image,
				 next->start -
					 sfu_min(next->start - draft->start,
						 MAX_CLONE_TAIL),
				 next->start);
	if (!after || after > end + 2)
		return;
	draft->size = next->start - draft->start;
	for (i = draft_split(draft, after - draft->start);
	     i < draft->rows.count; i++)
		if (draft->rows.items[i].rule.kind == SFU_RULE_FRAME)
			draft->rows.items[i].rule.flags |= SFU_RULE_CLONE;
}

/*
 * glibc's __memcpy_chk() and its kin make their check and run on into the real
 * function, through padding that no FDE covers.
 */
static void mend_fall_through(struct image *image, struct draft *draft,
			      const struct draft *next)
{
	struct flow_state unused = flow_entry_state(image->arch);
	u64 at, end = draft->start + draft->size;
	struct flow_effect effect;

	if (draft->size > MAX_PRELUDE || draft->rows.count > 1 ||
	    draft->repeat || next->start - end - 1 >= MAX_PADDING)
		return;
	for (at = draft->start; at < next->start; at += effect.size) {
		effect = flow_step(image, at, &unused);
		if (effect.kind != FLOW_PADDING &&
		    (at >= end ||
		     (effect.kind != FLOW_NEXT && effect.kind != FLOW_BRANCH)))
			return;
	}
	draft->size = next->start - draft->start;
}

void mend_pair(struct image *image, struct draft *draft,
	       const struct draft *next)
{
	mend_clone(image, draft, next);
	mend_fall_through(image, draft, next);
}

/* How far from @offset the code neither calls nor touches the stack. */
static u32 frameless_end(struct image *image, const struct draft *draft,
			 u32 offset, u32 end)
{
	struct flow_state state = flow_entry_state(image->arch);
	struct flow_effect effect;

	while (offset < end) {
		effect = flow_step(image, draft->start + offset, &state);
		if (effect.kind == FLOW_UNKNOWN || effect.kind == FLOW_CALL)
			break;
		offset += effect.size;
		if (state.sp != sfu_call_push(image->arch))
			break;
	}
	return offset;
}

/*
 * Go's CFI mentions neither the frame pointer nor the runtime's switches between
 * stacks, which only the frame pointer crosses. So it is kept just where there
 * is no frame, and the frame pointer would lose the caller.
 */
void mend_go_function(struct image *image, struct draft *draft)
{
	const struct sfu_rule frameless = sfu_plain_rule(image->arch, 0);
	const struct sfu_rule none = { .kind = SFU_RULE_NONE };
	size_t i;

	for (i = 0; i < draft->rows.count; i++) {
		struct sfu_row *row = &draft->rows.items[i];
		u32 end = draft_row_end(draft, i), good = row->start;

		if (sfu_rule_equal(&row->rule, &frameless))
			good = frameless_end(image, draft, row->start, end);
		if (good < end) {
			i = draft_split(draft, good);
			draft->rows.items[i].rule = none;
		}
	}
}
