// SPDX-License-Identifier: GPL-2.0-only
/* Follows a function that has CFI, and compares the two at each instruction. */
#include <stdlib.h>
#include <string.h>

#include "flow.h"
#include "verify.h"

#define MAX_DECODED (2u << 20) /* of one file */
#define MAX_EPILOGUE 32 /* instructions */

struct verifier {
	struct flow *flow;
	const struct row_list *list; /* of the function being checked */
	struct row_list corrected;
};

const struct sfu_rule *rule_at(const struct row_list *list, u64 address)
{
	size_t low = 0, high = list->rows.count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (list->rows.items[middle].start <= address - list->start)
			low = middle;
		else
			high = middle;
	}
	return &list->rows.items[low].rule;
}

static bool contains(void *context, u64 address)
{
	const struct verifier *verifier = context;

	return address - verifier->list->start < verifier->list->size;
}

static bool is_entry(void *context, u64 address)
{
	return false;
}

/* A jump out proves nothing: it may lead to the function's own cold part. */
static enum evidence weigh(void *context, u64 address,
			   const struct frame_state *state)
{
	return EVIDENCE_NONE;
}

/* A call leaves the frame alone, so a new row after it begins other code. */
static bool may_return_to(void *context, u64 address,
			  const struct frame_state *state)
{
	const struct verifier *verifier = context;

	return contains(context, address) &&
	       rule_at(verifier->list, address) ==
		       rule_at(verifier->list, address - 1);
}

struct verifier *verifier_create(struct image *image)
{
	static const struct flow_bounds bounds = { contains, is_entry, weigh,
						   may_return_to };
	struct verifier *verifier = allocate(sizeof(*verifier));

	verifier->flow = flow_create(image, &bounds, verifier, MAX_DECODED);
	return verifier;
}

void verifier_destroy(struct verifier *verifier)
{
	flow_destroy(verifier->flow);
	free(verifier->corrected.rows.items);
	free(verifier);
}

static bool is_cfa_wrong(const struct sfu_rule *rule,
			 const struct frame_state *state)
{
	struct value base = state->registers[rule->cfa.reg % FRAME_REGISTERS];

	if (base.base == VALUE_CFA)
		return base.offset + (s64)rule->cfa.offset;
	/* Another register may have got its value in a way that we cannot see. */
	return base.base == VALUE_CALLER ||
	       rule->cfa.reg == sfu_sp_register(state->arch);
}

/*
 * True if the CFI calls @which unchanged, and it is not. The old value of a
 * register that the function never restores does not matter.
 */
static bool has_moved(const struct flow *flow, bool said_same,
		      const struct frame_state *state, enum caller_value which)
{
	if (!said_same ||
	    frame_holds(state, frame_home(state->arch, which), which))
		return false;
	return which == CALLER_RA || (state->saved_at[which].base &&
				      !(flow->not_restored >> which & 1));
}

static bool is_wrong(const struct flow *flow, const struct sfu_rule *rule,
		     const struct frame_state *state)
{
	u32 i;

	if (rule->kind != SFU_RULE_FRAME || rule->cfa.deref ||
	    rule->pointer.loads || rule->flags & SFU_RULE_INDEXED ||
	    state->outermost)
		return false;
	for (i = 0; i < sfu_nr_saved(state->arch); i++)
		if (has_moved(flow,
			      sfu_saved_field(rule->saved, i) == SFU_SAVED_SAME,
			      state, CALLER_SAVED + i))
			return true;
	return is_cfa_wrong(rule, state) ||
	       has_moved(flow, rule->ra.base == SFU_BASE_SAME, state,
			 CALLER_RA) ||
	       has_moved(flow, rule->fp.base == SFU_BASE_SAME, state, CALLER_FP);
}

/* Copies the rows that begin below @end. @next is the first not yet copied. */
static void copy_rows(const struct row_list *from, struct row_list *to,
		      size_t *next, u32 end)
{
	for (; *next < from->rows.count && from->rows.items[*next].start < end;
	     ++*next)
		row_list_add(to, from->rows.items[*next].start,
			     &from->rows.items[*next].rule);
}

static void replace_wrong_rules(struct verifier *verifier, struct row_list *list)
{
	struct row_list *corrected = &verifier->corrected, spare;
	const struct flow_node *node;
	size_t next = 0;
	u32 done = 0;

	corrected->rows.count = 0;
	flow_sort(verifier->flow);
	vector_for_each(node, &verifier->flow->nodes) {
		struct frame_state state = flow_state_during(node);
		u32 start = node->address - list->start;
		const struct sfu_rule *old = rule_at(list, node->address);
		struct sfu_rule rule;

		if (start < done || !is_wrong(verifier->flow, old, &state))
			continue;
		rule = frame_rule(&state, false);
		if (rule.kind == SFU_RULE_FRAME)
			rule.flags = old->flags & SFU_RULE_SIGNED_RA;
		copy_rows(list, corrected, &next, start);
		row_list_add(corrected, start, &rule);
		done = sfu_min(start + (u64)node->size, list->size);
		while (next < list->rows.count &&
		       list->rows.items[next].start <= done)
			next++;
		if (done < list->size)
			row_list_add(corrected, done,
				     &list->rows.items[next - 1].rule);
	}
	if (!done)
		return;
	copy_rows(list, corrected, &next, list->size);
	spare = *list;
	list->rows = corrected->rows;
	corrected->rows = spare.rows;
}

/*
 * A compiler may move an epilogue that several functions share into a function
 * of its own, and describe it as having no frame. Such code is entered by a
 * jump, and what it pops shows the frame that it was entered with.
 */
static bool infer_from_epilogue(struct flow *flow, const struct row_list *list,
				struct frame_state *entry)
{
	enum sfu_arch arch = flow->image->arch;
	struct frame_state state = { .arch = arch };
	struct insn_effect effect = { INSN_NEXT };
	u32 sp = sfu_sp_register(arch), offset = 0, i;
	s32 size;

	state.registers[sp] = (struct value){ VALUE_CFA, 0 };
	for (i = 0; i < MAX_EPILOGUE && effect.kind == INSN_NEXT; i++) {
		effect = decode_insn(flow->image, list->start + offset, &state);
		offset += effect.size;
	}
	if (offset != list->size || frame_sp(&state).base != VALUE_CFA ||
	    (effect.kind != INSN_RETURN && effect.kind != INSN_JUMP))
		return false;
	/* After a tail call, the return address is still to be popped. */
	size = frame_sp(&state).offset +
	       (effect.kind == INSN_JUMP ? sfu_call_push(arch) : 0);
	if (size <= sfu_call_push(arch))
		return false;
	*entry = frame_at_entry(arch);
	entry->registers[sp].offset = -size;
	for (i = 0; i < NR_CALLER_VALUES; i++) {
		int home = frame_home(arch, i);

		if (home < 0 || state.registers[home].base != VALUE_LOADED)
			continue;
		entry->registers[home] = unknown_value;
		entry->saved_at[i] =
			(struct value){ VALUE_CFA,
					state.registers[home].offset - size };
	}
	/* Code that returns through an unchanged x30 may have been called. */
	return entry->saved_at[CALLER_RA].base;
}

static bool builds_frame(const struct flow *flow)
{
	const struct flow_node *node;

	vector_for_each(node, &flow->nodes)
		if (!frame_is_as_at_entry(&node->state))
			return true;
	return false;
}

/* Looks into callees only if paths disagree, as they may after a call of abort(). */
static bool follow_from(struct flow *flow, u64 entry,
			const struct frame_state *state)
{
	flow->skips_callees = true;
	if (flow_begin(flow, entry, state, false))
		return !flow->loses_frame;
	flow->skips_callees = false;
	return flow_begin(flow, entry, state, false) && !flow->loses_frame;
}

/* False unless the code shows that it was followed from the right state. */
static bool follow_function(struct flow *flow, const struct row_list *list)
{
	struct frame_state state = frame_at_entry(flow->image->arch);
	bool is_empty = list->rows.count == 1;

	if (!follow_from(flow, list->start, &state))
		return is_empty && infer_from_epilogue(flow, list, &state) &&
		       follow_from(flow, list->start, &state);
	return flow->returns || is_empty ||
	       (flow->tail_calls && builds_frame(flow));
}

void verify_function(struct verifier *verifier, struct row_list *list)
{
	struct flow *flow = verifier->flow;
	struct frame_state entry = frame_at_entry(flow->image->arch);
	size_t i;

	verifier->list = list;
	if (!flow->decodes_left || !follow_function(flow, list))
		return;
	flow_complete(flow);
	/* The FDE may also cover helpers, which are functions of their own. */
	for (i = 0; i < flow->callees.count; i++)
		if (contains(verifier, flow->callees.items[i]))
			flow_guess(flow, flow->callees.items[i], &entry);
	flow_guess_holes(flow, &entry);
	replace_wrong_rules(verifier, list);
}
