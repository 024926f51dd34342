// SPDX-License-Identifier: GPL-2.0-only
/* One fix-up for each known bug in the CFI of compilers and C libraries. */
#include <string.h>

#include "convert/analysis/decode.h"
#include "fixup.h"

#define PLT_HEADER_PUSH 16
#define MAX_CLONE_TAIL 48
#define MAX_PRELUDE 16
#define MAX_PADDING 64

static bool is_saved_via_rbp(const struct sfu_location *location)
{
	return location->base == SFU_BASE_REGISTER && location->deref &&
	       location->reg == SFU_X86_RBP;
}

/*
 * GCC realigns a stack through a spare register (DRAP). Its epilogue restores
 * rbp and then does "lea -n(%reg), %rsp", but the CFI goes on saying that the
 * caller's rbp is at (%rbp).
 */
static void fix_up_drap_epilogue(struct image *image, struct row_list *list)
{
	const struct sfu_location same = { .base = SFU_BASE_SAME };
	size_t i;

	for (i = 1; i < list->rows.count; i++) {
		struct sfu_row *row = &list->rows.items[i];
		u32 size = 4, start = row->start;
		const u8 *code;

		if (!is_saved_via_rbp(&row->rule.fp) ||
		    !sfu_is_register(&row->rule.cfa, SFU_X86_RSP))
			continue;
		row->rule.fp = same;
		if (start - row[-1].start < size ||
		    !is_saved_via_rbp(&row[-1].rule.fp))
			continue;
		code = image_peek(image, list->start + start - size, &size);
		if (code && size == 4 && (code[0] & 0xfe) == 0x48 &&
		    code[1] == 0x8d && (code[2] & 0xf8) == 0x60) {
			i = row_list_split(list, start - size);
			list->rows.items[i].rule.fp = same;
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
static void fix_up_lazy_resolver(struct row_list *list)
{
	const struct sfu_row *rows = list->rows.items;
	struct sfu_row *row;

	if (!is_above_cfa(&rows[0].rule) &&
	    !(list->rows.count > 1 && rows[1].start == 4 &&
	      is_above_cfa(&rows[1].rule)))
		return;
	vector_for_each(row, &list->rows) {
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
 * glibc's AArch64 _Fork() copies x30 to another register around a helper's
 * call. Its CFI says that the return address is in that register, although x30
 * no longer held it. If the rows before and after name the same stack slot, use
 * that slot.
 */
static void fix_up_copied_lr(struct row_list *list)
{
	size_t i;

	for (i = 1; i + 1 < list->rows.count; i++) {
		struct sfu_row *row = &list->rows.items[i];
		struct sfu_rule fixed;

		if (row->rule.ra.base != SFU_BASE_REGISTER)
			continue;
		fixed = row->rule;
		fixed.ra = row[-1].rule.ra;
		if (sfu_is_saved(&fixed.ra) &&
		    sfu_rule_equal(&fixed, &row[-1].rule) &&
		    sfu_rule_equal(&fixed, &row[1].rule))
			row->rule = fixed;
	}
}

/* glibc's AArch64 outermost functions are marked so only after their BTI. */
static void fix_up_late_outermost(struct row_list *list)
{
	struct sfu_row *rows = list->rows.items;

	if (list->rows.count > 1 && rows[1].start == 4 &&
	    rows[1].rule.kind == SFU_RULE_OUTERMOST)
		rows[0].rule = rows[1].rule;
}

/*
 * In a program that is not PIE, glibc's AArch64 _start has a helper that jumps
 * to main(). It comes after _start's last call, inside the same FDE.
 */
static void fix_up_main_wrapper(struct image *image, struct row_list *list)
{
	u64 end = list->start + list->size;
	size_t i;

	if (list->rows.items[0].rule.kind != SFU_RULE_OUTERMOST ||
	    list->size < 12 || peek_insn(image, end - 4).kind != INSN_JUMP ||
	    peek_insn(image, end - 12).kind != INSN_CALL ||
	    (peek_insn(image, end - 8).kind != INSN_PADDING &&
	     !image_matches(image, end - 8, "\x5f\x24\x03\xd5", 4))) /* bti c */
		return;
	for (i = row_list_split(list, list->size - 8); i < list->rows.count; i++)
		list->rows.items[i].rule = sfu_plain_rule(SFU_ARM64, 0);
}

void fix_up_function(struct image *image, struct row_list *list)
{
	if (image->arch == SFU_X86_64) {
		fix_up_drap_epilogue(image, list);
	} else if (!list->signal) {
		fix_up_lazy_resolver(list);
		fix_up_copied_lr(list);
		fix_up_late_outermost(list);
		fix_up_main_wrapper(image, list);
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
static void fix_up_clone(struct image *image, struct row_list *list,
			 const struct row_list *next)
{
	u64 end = list->start + list->size, after;
	size_t i;

	if (next->rows.items[0].rule.kind != SFU_RULE_OUTERMOST ||
	    next->start - end > MAX_CLONE_TAIL || list->repeat ||
	    next->start - list->start > U32_MAX)
		return;
	after = find_tested_call(image,
				 next->start - sfu_min(next->start - list->start,
						       MAX_CLONE_TAIL),
				 next->start);
	if (!after || after > end + 2)
		return;
	list->size = next->start - list->start;
	for (i = row_list_split(list, after - list->start);
	     i < list->rows.count; i++)
		if (list->rows.items[i].rule.kind == SFU_RULE_FRAME)
			list->rows.items[i].rule.flags |= SFU_RULE_CLONE;
}

/*
 * Functions like glibc's __memcpy_chk() make their check and fall through into
 * the real function, across padding that no FDE covers.
 */
static void fix_up_fall_through(struct image *image, struct row_list *list,
				const struct row_list *next)
{
	u64 at, end = list->start + list->size;
	struct insn_effect effect;

	if (list->size > MAX_PRELUDE || list->rows.count > 1 || list->repeat ||
	    next->start - end - 1 >= MAX_PADDING)
		return;
	for (at = list->start; at < next->start; at += effect.size) {
		effect = peek_insn(image, at);
		if (effect.kind != INSN_PADDING &&
		    (at >= end ||
		     (effect.kind != INSN_NEXT && effect.kind != INSN_BRANCH)))
			return;
	}
	list->size = next->start - list->start;
}

void fix_up_pair(struct image *image, struct row_list *list,
		 const struct row_list *next)
{
	fix_up_clone(image, list, next);
	fix_up_fall_through(image, list, next);
}

/* How far from @offset the code neither calls nor touches the stack. */
static u32 frameless_end(struct image *image, const struct row_list *list,
			 u32 offset, u32 end)
{
	struct frame_state state = frame_at_entry(image->arch);
	struct insn_effect effect;

	while (offset < end) {
		effect = decode_insn(image, list->start + offset, &state);
		if (effect.kind == INSN_UNKNOWN || effect.kind == INSN_CALL)
			break;
		offset += effect.size;
		if (frame_sp(&state).offset != -sfu_call_push(image->arch))
			break;
	}
	return offset;
}

/*
 * For versions of Go whose .gopclntab is not read. Go's CFI describes neither
 * the frame pointer nor the runtime's stack switches, which only the frame
 * pointer chain crosses. So keep the CFI only where a function has no frame,
 * since the frame pointer would skip the caller there.
 */
void fix_up_go_function(struct image *image, struct row_list *list)
{
	const struct sfu_rule frameless = sfu_plain_rule(image->arch, 0);
	const struct sfu_rule none = { .kind = SFU_RULE_NONE };
	size_t i;

	for (i = 0; i < list->rows.count; i++) {
		struct sfu_row *row = &list->rows.items[i];
		u32 end = row_list_row_end(list, i), good = row->start;

		if (sfu_rule_equal(&row->rule, &frameless))
			good = frameless_end(image, list, row->start, end);
		if (good < end) {
			i = row_list_split(list, good);
			list->rows.items[i].rule = none;
		}
	}
}
