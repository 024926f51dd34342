// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Runs CFI instructions, keeping only the registers that a walk needs. */
#include <stdlib.h>

#include "cfi.h"

#define MAX_REMEMBERED 64
#define PLT_ENTRY_SIZE 16
#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c
#define CFA_NEGATE_RA_STATE 0x2d

static const struct sfu_location lost = { .base = SFU_BASE_LOST };
static const struct sfu_location same = { .base = SFU_BASE_SAME };

struct machine {
	struct cfi_cie *cie;
	const struct cfi_source *source;
	struct cursor code;
	struct row_list *list;
	u64 offset; /* in the function */
	bool changed; /* since the last row */
	struct cfi_state state;
	int nr_remembered;
	struct cfi_state remembered[MAX_REMEMBERED];
};

/* Rewrites a location that is relative to @cfa in terms of @cfa's register. */
static struct sfu_location rebase(struct sfu_location location,
				  const struct cfi_value *cfa)
{
	s64 offset = (s64)location.offset + cfa->location.offset;

	if (location.base != SFU_BASE_CFA)
		return location;
	if (cfa->location.deref || cfa->scale || offset != (s32)offset)
		return lost;
	return (struct sfu_location){ offset, cfa->location.base,
				      cfa->location.reg, location.deref, 0 };
}

/*
 * Functions like longjmp() have a rule for sp. Our CFA is the caller's sp, so
 * that rule replaces the CFI's own CFA.
 */
static void use_sp_rule(enum sfu_arch arch, struct cfi_state *state)
{
	u32 i;

	state->ra = rebase(state->ra, &state->cfa);
	state->fp = rebase(state->fp, &state->cfa);
	for (i = 0; i < sfu_nr_saved(arch); i++)
		if (sfu_saved_field(state->saved, i) != SFU_SAVED_SAME)
			state->saved =
				sfu_saved_with(state->saved, i, SFU_SAVED_LOST);
	state->cfa = (struct cfi_value){ .location = rebase(state->sp,
							    &state->cfa) };
}

static bool is_cfa_itself(const struct sfu_location *location)
{
	return location->base == SFU_BASE_CFA && !location->deref;
}

static __always_inline void make_rule(const struct cfi_cie *cie,
				      const struct cfi_state *state,
				      struct sfu_rule *rule)
{
	rule->kind = SFU_RULE_FRAME;
	rule->cfa = state->cfa.location;
	rule->ra = state->ra;
	rule->fp = is_cfa_itself(&state->fp) ? lost : state->fp;
	rule->link = same;
	rule->cfa_addend = state->cfa.addend;
	rule->pointer = state->cfa.pointer;
	rule->cfa_scale = state->cfa.scale;
	rule->depth_at = 0;
	rule->cfa_index = state->cfa.index;
	rule->flags = (state->cfa.scale ? SFU_RULE_INDEXED : 0) |
		      (state->ra_signed ? SFU_RULE_SIGNED_RA : 0);
	rule->saved = state->saved;
	if (unlikely(rule->ra.base == SFU_BASE_SAME) &&
	    (cie->arch != SFU_ARM64 || cie->ra_column != SFU_ARM64_LR))
		rule->ra = cie->ra_column < sfu_nr_registers(cie->arch) ?
				   sfu_in_register(cie->ra_column, 0) :
				   lost;
	if (unlikely(state->ra_undefined))
		*rule = (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST };
	else if (unlikely(rule->cfa.base != SFU_BASE_REGISTER ||
			  rule->ra.base == SFU_BASE_LOST ||
			  is_cfa_itself(&rule->ra)))
		*rule = (struct sfu_rule){ .kind = SFU_RULE_NONE };
}

/* Reports the PLT's entries as a separate function, whose rows repeat. */
static void add_plt_entries(struct machine *m, u32 end)
{
	const struct sfu_rule none = { .kind = SFU_RULE_NONE };
	struct sfu_row rows[] = {
		{ 0, sfu_plain_rule(SFU_X86_64, 0) },
		{ m->state.plt_push_end, sfu_plain_rule(SFU_X86_64, 8) },
	};
	struct row_list entries = { .start = m->list->start + m->offset,
				    .size = end - m->offset,
				    .repeat = PLT_ENTRY_SIZE };

	row_list_add(m->list, m->offset, &none);
	if (entries.start % PLT_ENTRY_SIZE)
		return;
	row_list_add(&entries, rows[0].start, &rows[0].rule);
	row_list_add(&entries, rows[1].start, &rows[1].rule);
	m->source->found(m->source->context, &entries);
	free(entries.rows.items);
}

static __always_inline void add_row(struct machine *m, u32 end)
{
	const struct cfi_state *state = &m->state;
	struct cfi_state rebased;

	if (unlikely(state->plt_push_end)) {
		add_plt_entries(m, end);
		return;
	}
	if (unlikely(state->sp.base != SFU_BASE_SAME) &&
	    state->sp.base != SFU_BASE_LOST &&
	    !(is_cfa_itself(&state->sp) && !state->sp.offset)) {
		rebased = *state;
		use_sp_rule(m->cie->arch, &rebased);
		state = &rebased;
	}
	make_rule(m->cie, state, row_list_begin_row(m->list, m->offset));
	row_list_end_row(m->list);
	m->changed = false;
}

static void advance_to(struct machine *m, u64 offset)
{
	if (!m->list || offset < m->offset) {
		cursor_fail(&m->code);
		return;
	}
	offset = sfu_min(offset, m->list->size);
	if (m->changed && offset > m->offset)
		add_row(m, offset);
	m->offset = offset;
}

static __always_inline void advance(struct machine *m, u64 delta)
{
	advance_to(m, m->offset + delta * m->cie->code_alignment);
}

static __always_inline struct sfu_location *tracked(const struct cfi_cie *cie,
						    struct cfi_state *state,
						    u64 reg)
{
	if (reg == cie->ra_column)
		return &state->ra;
	if (reg == sfu_fp_register(cie->arch))
		return &state->fp;
	return reg == sfu_sp_register(cie->arch) ? &state->sp : NULL;
}

static __always_inline void set_saved(struct machine *m, u64 reg,
				      struct sfu_location location)
{
	int index = sfu_saved_index(m->cie->arch, reg);
	u64 *saved = &m->state.saved;

	if (index < 0)
		return;
	if (sfu_is_saved(&location))
		*saved = sfu_saved_with_slot(*saved, index, location.offset);
	else if (location.base == SFU_BASE_SAME)
		*saved = sfu_saved_with(*saved, index, SFU_SAVED_SAME);
	else
		*saved = sfu_saved_with(*saved, index, SFU_SAVED_LOST);
	m->changed = true;
}

static __always_inline void set_register(struct machine *m, u64 reg,
					 struct sfu_location location)
{
	struct sfu_location *target = tracked(m->cie, &m->state, reg);

	if (!target) {
		set_saved(m, reg, location);
		return;
	}
	*target = location;
	if (target == &m->state.ra)
		m->state.ra_undefined = false;
	m->changed = true;
}

static __always_inline void set_offset(struct machine *m, u64 reg, u64 factored,
				       bool deref)
{
	s64 offset = factored * m->cie->data_alignment;

	set_register(m, reg,
		     offset == (s32)offset ?
			     (struct sfu_location){ offset, SFU_BASE_CFA, 0,
						    deref, 0 } :
			     lost);
}

static void restore_tracked(struct machine *m, u64 reg)
{
	struct cfi_state *initial = &m->cie->initial;

	set_register(m, reg, *tracked(m->cie, initial, reg));
	if (reg == m->cie->ra_column)
		m->state.ra_undefined = initial->ra_undefined;
}

static __always_inline void restore_register(struct machine *m, u64 reg)
{
	if (tracked(m->cie, &m->state, reg))
		restore_tracked(m, reg);
	else if (unlikely(m->cie->initial.saved)) /* no compiler's CIE does that */
		set_saved(m, reg, lost);
	else
		set_saved(m, reg, same);
}

static struct sfu_location in_register(const struct machine *m, u64 reg,
				       s64 offset)
{
	return reg < sfu_nr_registers(m->cie->arch) && offset == (s32)offset ?
		       sfu_in_register(reg, offset) :
		       lost;
}

static void set_expression(struct machine *m, bool is_address)
{
	u64 reg = cursor_uleb(&m->code);
	struct cursor expression = cursor_take(&m->code, cursor_uleb(&m->code));
	struct cfi_value value = cfi_evaluate(m->cie->arch, expression, true);

	if (value.addend || value.scale || value.pointer.loads ||
	    value.location.base == SFU_BASE_LOST ||
	    (is_address && value.location.deref))
		value.location = lost;
	else
		value.location.deref |= is_address;
	set_register(m, reg, value.location);
}

static __always_inline void set_cfa(struct machine *m, u64 reg, s64 offset)
{
	m->state.cfa =
		(struct cfi_value){ .location = in_register(m, reg, offset) };
	m->state.cfa_register = reg;
	m->state.cfa_offset = offset;
	m->state.plt_push_end = 0;
	m->changed = true;
}

/*
 * DWARF does not allow a new offset after an expression. GCC means by it that
 * the expression's register applies. OCaml, whose expressions load the CFA from memory,
 * means that sp has moved.
 */
static __always_inline void set_cfa_offset(struct machine *m, s64 offset)
{
	struct cfi_state *state = &m->state;
	struct sfu_location *cfa = &state->cfa.location;

	if (likely(!cfa->deref)) {
		set_cfa(m, state->cfa_register, offset);
		return;
	}
	if (cfa->reg == sfu_sp_register(m->cie->arch))
		cfa->offset += (u64)offset - state->cfa_offset;
	state->cfa_offset = offset;
	m->changed = true;
}

static void set_cfa_expression(struct machine *m)
{
	struct cursor expression = cursor_take(&m->code, cursor_uleb(&m->code));

	m->state.cfa = cfi_evaluate(m->cie->arch, expression, false);
	if (m->state.cfa.scale && !m->state.cfa.location.deref)
		m->state.cfa_register = m->state.cfa.location.reg;
	m->state.plt_push_end =
		m->cie->arch == SFU_X86_64 ? cfi_match_plt(expression) : 0;
	m->changed = true;
}

static void remember_or_restore(struct machine *m, bool remember)
{
	if (m->nr_remembered == (remember ? MAX_REMEMBERED : 0))
		cursor_fail(&m->code);
	else if (remember)
		m->remembered[m->nr_remembered++] = m->state;
	else
		m->state = m->remembered[--m->nr_remembered];
	m->changed |= !remember;
}

static void execute_on_register(struct machine *m, u8 operation)
{
	struct cursor *code = &m->code;
	u64 reg = cursor_uleb(code);

	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_val_offset:
		set_offset(m, reg, cursor_uleb(code),
			   operation == DW_CFA_offset_extended);
		break;
	case DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset_sf:
		set_offset(m, reg, cursor_sleb(code),
			   operation == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		set_offset(m, reg, -cursor_uleb(code), true);
		break;
	case DW_CFA_restore_extended:
		restore_register(m, reg);
		break;
	case DW_CFA_undefined:
		set_register(m, reg, lost);
		m->state.ra_undefined |= reg == m->cie->ra_column;
		break;
	case DW_CFA_same_value:
		set_register(m, reg, same);
		break;
	case DW_CFA_register:
		set_register(m, reg, in_register(m, cursor_uleb(code), 0));
		break;
	case DW_CFA_def_cfa:
		set_cfa(m, reg, cursor_uleb(code));
		break;
	case DW_CFA_def_cfa_sf:
		set_cfa(m, reg, cursor_sleb(code) * m->cie->data_alignment);
		break;
	case DW_CFA_def_cfa_register:
		set_cfa(m, reg, m->state.cfa_offset);
		break;
	default:
		cursor_fail(code);
	}
}

static __always_inline void execute(struct machine *m)
{
	struct cursor *code = &m->code;
	u8 operation = *code->next++, low = operation & 0x3f;

	switch (operation) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + 0x3f:
		advance(m, low);
		break;
	case DW_CFA_offset ... DW_CFA_offset + 0x3f:
		set_offset(m, low, cursor_uleb(code), true);
		break;
	case DW_CFA_restore ... DW_CFA_restore + 0x3f:
		restore_register(m, low);
		break;
	case DW_CFA_nop:
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		advance(m, cursor_fixed(code, 1 << (operation -
						    DW_CFA_advance_loc1)));
		break;
	case DW_CFA_set_loc:
		advance_to(m, cursor_pointer(code, m->cie->pointer_encoding) -
				      (m->list ? m->list->start : 0));
		break;
	case DW_CFA_def_cfa_offset:
		set_cfa_offset(m, cursor_uleb(code));
		break;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(m, cursor_sleb(code) * m->cie->data_alignment);
		break;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(m);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_expression(m, operation == DW_CFA_expression);
		break;
	case DW_CFA_remember_state:
	case DW_CFA_restore_state:
		remember_or_restore(m, operation == DW_CFA_remember_state);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		if (m->cie->arch != SFU_ARM64)
			cursor_fail(code);
		m->state.ra_signed ^= true;
		m->changed = true;
		break;
	default:
		execute_on_register(m, operation);
	}
}

bool cfi_execute(struct cfi_cie *cie, struct cursor program,
		 const struct cfi_source *source, struct row_list *list)
{
	struct machine m; /* too large to clear for each function */

	m.cie = cie;
	m.source = source;
	m.code = program;
	m.list = list;
	m.offset = 0;
	m.changed = true;
	m.nr_remembered = 0;
	if (!list) {
		cie->initial.cfa.location = lost;
		cie->initial.cfa_register = U64_MAX;
	}
	m.state = cie->initial;

	while (cursor_left(&m.code))
		execute(&m);
	if (m.code.failed)
		return false;
	if (list)
		advance_to(&m, list->size);
	else
		cie->initial = m.state;
	return true;
}
