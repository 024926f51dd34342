// SPDX-License-Identifier: GPL-2.0-only
/* Corrects the rules of calls that were moved to the end of their function. */
#include <stdlib.h>
#include <string.h>

#include "decode.h"
#include "out_of_line.h"
#include "verify.h"

/* The function's last exit, the calls, and the two rows of a pushed argument. */
#define LAST_ROWS 4
#define MAX_TAIL 4096
#define MAX_BLOCK 32

static bool jumps_back(const struct row_list *list, struct insn_effect effect,
		       u32 from)
{
	return effect.kind == INSN_JUMP && effect.target - list->start < from;
}

static bool ends_in_jump_back(struct image *image, const struct row_list *list,
			      u32 size)
{
	struct insn_effect effect;

	if (list->size <= size)
		return false;
	effect = peek_insn(image, list->start + list->size - size);
	return effect.size == size &&
	       jumps_back(list, effect, list->size - size);
}

static bool is_on_sp(enum sfu_arch arch, const struct sfu_rule *rule)
{
	return rule->kind == SFU_RULE_FRAME && !sfu_rule_is_extended(rule) &&
	       sfu_is_register(&rule->cfa, sfu_sp_register(arch));
}

/* Adds @shift to the CFA of the code from @start up to @end. */
static void shift_rules(enum sfu_arch arch, struct row_list *list, u32 start,
			u32 end, s32 shift)
{
	struct row_list old = *list;
	size_t i;

	list->rows = (typeof(list->rows)){ NULL };
	for (i = 0; i < old.rows.count; i++) {
		const struct sfu_row *row = &old.rows.items[i];
		u32 row_end = row_list_row_end(&old, i);
		struct sfu_rule shifted = row->rule;

		row_list_add(list, row->start, &row->rule);
		if (row->start >= end || row_end <= start ||
		    !is_on_sp(arch, &shifted) ||
		    __builtin_add_overflow(shifted.cfa.offset, shift,
					   &shifted.cfa.offset))
			continue;
		row_list_add(list, sfu_max(row->start, start), &shifted);
		if (end < row_end)
			row_list_add(list, end, &row->rule);
	}
	free(old.rows.items);
}

/* The code from @start runs straight to the @jump at offset @at. */
static void match_target(enum sfu_arch arch, struct row_list *list, u32 start,
			 u32 at, struct insn_effect jump)
{
	const struct sfu_rule *here = rule_at(list, list->start + at);
	const struct sfu_rule *there = rule_at(list, jump.target);
	s32 shift;

	if (is_on_sp(arch, here) && is_on_sp(arch, there) &&
	    here->ra.base == there->ra.base &&
	    !__builtin_sub_overflow(there->cfa.offset, here->cfa.offset,
				    &shift) &&
	    shift)
		shift_rules(arch, list, start, at + jump.size, shift);
}

void fix_up_out_of_line_calls(struct image *image, struct row_list *list)
{
	bool is_x86 = image->arch == SFU_X86_64, has_call = false;
	/* Where the code began that only a jump can reach; 0 if none has. */
	u32 block = 0, at;
	struct insn_effect effect;

	if (list->rows.count < LAST_ROWS || list->repeat ||
	    !(ends_in_jump_back(image, list, is_x86 ? 5 : 4) ||
	      (is_x86 && ends_in_jump_back(image, list, 2))))
		return;
	at = list->rows.items[list->rows.count - LAST_ROWS].start;
	if (list->size - at > MAX_TAIL)
		return;
	for (; at < list->size; at += effect.size) {
		effect = peek_insn(image, list->start + at);
		if (effect.kind == INSN_UNKNOWN)
			return;
		if (block && has_call && at - block <= MAX_BLOCK &&
		    jumps_back(list, effect, block))
			match_target(image->arch, list, block, at, effect);
		has_call |= effect.kind == INSN_CALL;
		if (effect.kind == INSN_BRANCH) {
			block = 0;
		} else if (effect.kind == INSN_JUMP ||
			   effect.kind == INSN_RETURN ||
			   effect.kind == INSN_COMPUTED_JUMP) {
			block = at + effect.size;
			has_call = false;
		}
	}
}

/* OCaml programs export their runtime, and OCaml's plug-ins import it. */
bool has_ocaml_runtime(struct image *image)
{
	static const char name[] = "caml_call_gc";
	struct section names;
	bool found;

	if (!image_read_section(image, ".dynstr", &names) &&
	    !image_read_section(image, ".strtab", &names))
		return false;
	found = memmem(names.bytes.data, names.bytes.size, name, sizeof(name));
	free(names.bytes.data);
	return found;
}
