// SPDX-License-Identifier: GPL-2.0-only
/* Fix-ups for the CFI of code that switches stacks. */
#include <stdlib.h>

#include "convert/analysis/decode.h"
#include "switch_fixup.h"

#define PUSH_FP 0xf81f0ffd /* str x29, [sp, #-16]! */
#define SET_FP 0x910003fd /* mov x29, sp */
#define STORE_LR 0xf90003fe /* str x30, [sp, #0] */
#define LOAD_RECORD_VIA_FP 0xa9407bbd /* ldp x29, x30, [x29] */
#define PUSH_X16_LR 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]! */
#define POP_X16_LR 0xa8c17bf0 /* ldp x16, x30, [sp], #16 */

#define PUSH_SIZE 16
#define GROWTH_STUB_SIZE 16
#define MAX_LIBFFI_EXIT 12
#define MAX_ENTRY_STUB 256

static const struct sfu_location same = { .base = SFU_BASE_SAME };

/* One row of a function, while the function's rows are made anew. */
struct site {
	struct image *image;
	struct row_list *to;
	u32 start, end; /* offsets in the function */
	struct sfu_rule before, rule;
};

static u32 word_at(const struct site *site, s64 offset)
{
	u32 size = 4;
	const u8 *code =
		image_peek(site->image, site->to->start + offset, &size);

	return code && size == 4 ? sfu_le32(code) : 0;
}

static bool is_on(const struct sfu_rule *rule, u8 reg)
{
	return rule->kind == SFU_RULE_FRAME &&
	       sfu_is_register(&rule->cfa, reg) &&
	       !(rule->flags & SFU_RULE_INDEXED);
}

/* AArch64 has no red zone, so no slot below sp can hold anything. */
static bool has_ra_below_sp(const struct sfu_rule *rule)
{
	return rule->cfa.offset <= 0 && is_on(rule, SFU_ARM64_SP) &&
	       sfu_is_saved(&rule->ra) && rule->ra.offset < 0;
}

static bool uses_unsaved_fp(const struct sfu_rule *rule)
{
	return is_on(rule, SFU_ARM64_FP) && rule->fp.base == SFU_BASE_SAME;
}

static bool has_ra_above_cfa(const struct sfu_rule *rule)
{
	return is_on(rule, SFU_ARM64_FP) && sfu_is_saved(&rule->ra) &&
	       rule->ra.offset > 0;
}

/* Other compilers put x30 lower, or save x29 with it. */
static bool has_lone_ra_on_top(const struct sfu_rule *rule)
{
	return is_on(rule, SFU_ARM64_SP) && sfu_is_saved(&rule->ra) &&
	       rule->ra.offset == -8 && rule->fp.base == SFU_BASE_SAME &&
	       !rule->saved;
}

/* OCaml says that x30 is saved one instruction before it is. */
static bool fix_up_early_save(struct site *site)
{
	struct sfu_rule unsaved = site->rule;
	u32 slot = (site->rule.cfa.offset - 8u) / 8;

	if (!has_lone_ra_on_top(&site->rule) ||
	    site->before.ra.base != SFU_BASE_SAME || slot > 0xfff ||
	    word_at(site, site->start) != (STORE_LR | slot << 10))
		return false;
	unsaved.ra = same;
	row_list_add(site->to, site->start, &unsaved);
	site->start += 4;
	return true;
}

/* To call C, OCaml pushes x29 and keeps sp in it. Its CFI omits the push. */
static void fix_up_c_call(struct site *site)
{
	const struct row_list *to = site->to;
	struct sfu_rule pushed = site->before;

	if (!uses_unsaved_fp(&site->rule) || !is_on(&pushed, SFU_ARM64_SP) ||
	    pushed.cfa.offset != site->rule.cfa.offset ||
	    (u32)pushed.cfa.offset > INT32_MAX - PUSH_SIZE ||
	    site->start < to->rows.items[to->rows.count - 1].start + 8ull ||
	    word_at(site, site->start - 8) != PUSH_FP ||
	    word_at(site, site->start - 4) != SET_FP)
		return;
	pushed.cfa.offset += PUSH_SIZE;
	row_list_add(site->to, site->start - 4, &pushed);
	site->rule.cfa.offset = pushed.cfa.offset;
	site->rule.fp = sfu_saved_at(-pushed.cfa.offset);
}

/*
 * libffi keeps its frame record in its caller's frame. On the way out, its CFI
 * looks for that record at sp, though the code loads it through x29.
 */
static void fix_up_libffi_exit(struct site *site)
{
	u32 at = site->start;

	if (!is_on(&site->before, SFU_ARM64_FP) ||
	    !is_on(&site->rule, SFU_ARM64_SP) || !sfu_is_saved(&site->rule.ra))
		return;
	for (; at < site->end && at - site->start < MAX_LIBFFI_EXIT; at += 4) {
		if (word_at(site, at) == LOAD_RECORD_VIA_FP) {
			site->start = at + 4;
			site->rule = sfu_plain_rule(SFU_ARM64, 0);
			return;
		}
	}
}

/* The code that grows OCaml's stack lies just before a function, with no CFI. */
static void add_growth_stub(struct site *site)
{
	struct row_list *list = site->to, old = *list;
	struct sfu_rule rule = sfu_plain_rule(SFU_ARM64, 0);
	const struct sfu_row *row;

	if (word_at(site, -12) != PUSH_X16_LR ||
	    word_at(site, -4) != POP_X16_LR ||
	    list->size > U32_MAX - GROWTH_STUB_SIZE ||
	    !image_is_code(site->image, list->start - GROWTH_STUB_SIZE,
			   list->size + GROWTH_STUB_SIZE))
		return;
	*list = (struct row_list){ old.start - GROWTH_STUB_SIZE,
				   old.size + GROWTH_STUB_SIZE };
	row_list_add(list, 0, &rule);
	rule.cfa.offset = PUSH_SIZE;
	rule.ra = sfu_saved_at(-8);
	row_list_add(list, 8, &rule);
	vector_for_each(row, &old.rows)
		row_list_add(list, row->start + GROWTH_STUB_SIZE, &row->rule);
	free(old.rows.items);
}

static void fix_up_arm64(struct image *image, struct row_list *list)
{
	struct site site = { image, list };
	struct row_list old = *list;
	bool is_ocaml = false;
	size_t i;

	list->rows = (typeof(list->rows)){ NULL };
	for (i = 0; i < old.rows.count; i++) {
		site.before = site.rule;
		site.rule = old.rows.items[i].rule;
		site.start = old.rows.items[i].start;
		site.end = row_list_row_end(&old, i);
		is_ocaml |= fix_up_early_save(&site);
		fix_up_c_call(&site);
		fix_up_libffi_exit(&site);
		if (site.start < site.end)
			row_list_add(list, site.start, &site.rule);
	}
	free(old.rows.items);
	if (is_ocaml)
		add_growth_stub(&site);
}

/*
 * Where there is no frame, the registers hold the caller's values. Clang says so
 * an instruction late, and OCaml never does. Returns true if the rows show a
 * sign of the other faults.
 */
static bool fix_up_popped_slots(struct row_list *list)
{
	struct sfu_row *row;
	bool sign = false;

	vector_for_each(row, &list->rows) {
		struct sfu_rule *rule = &row->rule;

		if (!rule->ra.deref)
			continue;
		if (has_ra_below_sp(rule)) {
			rule->ra = same;
			rule->fp = same;
			rule->saved = 0;
		} else if (rule->fp.base == SFU_BASE_SAME) {
			sign |= uses_unsaved_fp(rule) ||
				has_lone_ra_on_top(rule);
		} else {
			sign |= has_ra_above_cfa(rule);
		}
	}
	return sign;
}

/*
 * OCaml marks its switches as signal frames, so that gdb lets a caller lie below
 * them. Their callers did make a call, and are looked up as any others are.
 */
static void fix_up_false_signal(enum sfu_arch arch, struct row_list *list)
{
	const struct sfu_rule *first = &list->rows.items[0].rule;
	const struct sfu_row *row;

	if (!is_on(first, sfu_sp_register(arch)) ||
	    first->cfa.offset != sfu_call_push(arch))
		return;
	vector_for_each(row, &list->rows)
		if (row->rule.cfa.deref && row->rule.cfa_addend)
			list->signal = false;
}

void fix_up_switches(struct image *image, struct row_list *list)
{
	if (list->signal && list->rows.count)
		fix_up_false_signal(image->arch, list);
	if (image->arch == SFU_ARM64 && !list->signal &&
	    fix_up_popped_slots(list))
		fix_up_arm64(image, list);
}

static bool is_realignment(struct image *image, u64 address)
{
	u32 size = 4;
	const u8 *code = image_peek(image, address, &size);

	if (!code || size < 4)
		return false;
	if (image->arch == SFU_ARM64)
		return (sfu_le32(code) & 0xff80001f) == 0x9200001f;
	return code[0] == 0x48 && (code[1] & 0xfd) == 0x81 && code[2] == 0xe4;
}

/*
 * A stub that starts a fiber loads a new sp and makes a call, and its CFI may
 * still look for a caller just above sp. If the stub never returns, it is the
 * fiber's outermost frame. If it does, the CFI is at least wrong.
 */
void fix_up_entry_stub(struct image *image, struct row_list *list)
{
	const struct sfu_rule entry = sfu_plain_rule(image->arch, 0);
	struct frame_state state = frame_at_entry(image->arch);
	bool calls = false, is_outermost = true;
	struct sfu_rule rule = { .kind = SFU_RULE_NONE };
	struct insn_effect effect;
	u32 at, switched = 0;

	if (list->rows.count != 1 || list->size > MAX_ENTRY_STUB ||
	    !sfu_rule_equal(&list->rows.items[0].rule, &entry))
		return;
	for (at = 0; at < list->size; at += effect.size) {
		effect = decode_insn(image, list->start + at, &state);
		if (effect.kind == INSN_UNKNOWN)
			return;
		is_outermost &= effect.kind != INSN_RETURN;
		calls |= switched && effect.kind == INSN_CALL;
		if (!switched && frame_sp(&state).base != VALUE_CFA) {
			switched = at + effect.size;
			is_outermost &= !is_realignment(image, list->start + at);
		}
	}
	if (is_outermost)
		rule.kind = SFU_RULE_OUTERMOST;
	if (calls)
		row_list_add(list, switched, &rule);
}
