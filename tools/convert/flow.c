// SPDX-License-Identifier: GPL-2.0-only
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "flow.h"

#define MAX_INSTRUCTIONS 32768 /* of one function */
#define MAX_STEPS (32u << 20) /* of one file */
#define MAX_INSTRUCTION_SIZE 15

struct node {
	u64 address;
	u32 size;
	struct flow_state state; /* before the instruction */
};

struct flow {
	struct image *image;
	struct encoder *encoder;
	u32 steps;
	void *entries; /* search trees of addresses */
	void *claimed;
	VECTOR(u64) waiting;

	/* Of the function at hand. */
	VECTOR(struct node) nodes;
	VECTOR(u32) changed;
	VECTOR(u64) callees;
	u32 numbers[2 * MAX_INSTRUCTIONS]; /* a hash table of nodes, from 1 */
	VECTOR(u32) used_slots;
};

struct flow_state flow_entry_state(enum sfu_arch arch)
{
	return (struct flow_state){ .sp = sfu_call_push(arch),
				    .fp = FLOW_UNKNOWN_DISTANCE,
				    .slots[FLOW_RA] = sfu_call_push(arch) };
}

struct flow_effect flow_step(struct image *image, u64 address,
			     struct flow_state *state)
{
	struct flow_effect effect = { FLOW_UNKNOWN, 0, 0 };
	u32 size = MAX_INSTRUCTION_SIZE;
	const u8 *code = image_peek(image, address, &size);

	if (code && image->arch == SFU_X86_64)
		effect = flow_step_x86(code, size, address, state);
	else if (code && size >= 4 && !(address % 4))
		effect = flow_step_arm64(sfu_le32(code), address, state);
	if (state->outermost)
		*state = (struct flow_state){ .outermost = true };
	return effect;
}

static int compare_addresses(const void *a, const void *b)
{
	return (a > b) - (a < b);
}

static bool contains(void *const *tree, u64 address)
{
	return tfind((void *)address, tree, compare_addresses);
}

static void insert(void **tree, u64 address)
{
	if (!tsearch((void *)address, tree, compare_addresses))
		abort();
}

static void keep_address(void *address)
{
}

static bool is_free(struct flow *flow, u64 address)
{
	const struct encoder_entry *entry =
		encoder_search(flow->encoder, address);

	return (!entry || entry->start > address) &&
	       image_is_code(flow->image, address, 1) &&
	       !contains(&flow->claimed, address);
}

static struct sfu_location slot_location(s32 slot)
{
	if (slot > 0)
		return sfu_saved_at(-slot);
	return (struct sfu_location){ .base = slot ? SFU_BASE_LOST :
						     SFU_BASE_SAME };
}

static bool make_rule(enum sfu_arch arch, const struct flow_state *state,
		      struct sfu_rule *rule)
{
	s32 rbx = state->slots[FLOW_RBX];

	*rule = (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST };
	if (state->outermost)
		return true;
	rule->kind = SFU_RULE_FRAME;
	rule->cfa = state->sp != FLOW_UNKNOWN_DISTANCE ?
			    sfu_in_register(sfu_sp_register(arch), state->sp) :
			    sfu_in_register(sfu_fp_register(arch), state->fp);
	rule->ra = slot_location(state->slots[FLOW_RA]);
	rule->fp = slot_location(state->slots[FLOW_FP]);
	rule->rbx = rbx >= 0 && !(rbx % 8) && rbx / 8 < SFU_RBX_LOST ?
			    rbx / 8 :
			    SFU_RBX_LOST;
	return rule->cfa.offset >= sfu_call_push(arch) &&
	       rule->ra.base != SFU_BASE_LOST;
}

/* Weakens @known to hold for @other too. False if they contradict. */
static bool meet(struct flow_state *known, const struct flow_state *other)
{
	if (known->sp != other->sp)
		known->sp = FLOW_UNKNOWN_DISTANCE;
	if (known->fp != other->fp)
		known->fp = FLOW_UNKNOWN_DISTANCE;
	return known->outermost == other->outermost &&
	       !memcmp(known->slots, other->slots, sizeof(known->slots));
}

static bool reach(struct flow *flow, u64 address, const struct flow_state *state)
{
	u32 slot = address * 2654435761u % ARRAY_SIZE(flow->numbers);
	struct flow_state before;
	struct node *node;

	if (!is_free(flow, address))
		return true;
	for (; flow->numbers[slot];
	     slot = (slot + 1) % ARRAY_SIZE(flow->numbers)) {
		node = &flow->nodes.items[flow->numbers[slot] - 1];
		if (node->address != address)
			continue;
		before = node->state;
		if (!meet(&node->state, state))
			return false;
		if (memcmp(&before, &node->state, sizeof(before)))
			vector_add(&flow->changed, flow->numbers[slot] - 1);
		return true;
	}
	if (flow->nodes.count == MAX_INSTRUCTIONS)
		return false;
	vector_add(&flow->changed, flow->nodes.count);
	vector_add(&flow->nodes, (struct node){ address, 0, *state });
	vector_add(&flow->used_slots, slot);
	flow->numbers[slot] = flow->nodes.count;
	return true;
}

static bool is_as_at_entry(struct flow *flow, const struct flow_state *state)
{
	struct flow_state entry = flow_entry_state(flow->image->arch);

	return !state->outermost && state->sp == entry.sp &&
	       state->slots[FLOW_RA] == entry.slots[FLOW_RA];
}

/* After a call that never returns comes padding, or another function. */
static bool fall_through(struct flow *flow, u64 address,
			 const struct flow_state *state, bool after_call)
{
	struct flow_state unused = *state;

	if (contains(&flow->entries, address) && !state->outermost)
		return true;
	if (after_call &&
	    (contains(&flow->entries, address) ||
	     flow_step(flow->image, address, &unused).kind == FLOW_PADDING))
		return true;
	return reach(flow, address, state);
}

static bool visit(struct flow *flow, u32 number)
{
	struct node *node = &flow->nodes.items[number];
	struct flow_state state = node->state;
	u64 address = node->address;
	struct flow_effect effect;
	struct sfu_rule rule;

	if (!make_rule(flow->image->arch, &state, &rule) ||
	    ++flow->steps > MAX_STEPS)
		return false;
	effect = flow_step(flow->image, address, &state);
	node->size = effect.size;
	switch (effect.kind) {
	case FLOW_UNKNOWN:
		return false;
	case FLOW_RETURN:
		return is_as_at_entry(flow, &state);
	case FLOW_STOP:
		return true;
	case FLOW_JUMP:
		return reach(flow, effect.target, &state);
	case FLOW_BRANCH:
		if (!reach(flow, effect.target, &state))
			return false;
		break;
	case FLOW_CALL:
		vector_add(&flow->callees, effect.target);
		break;
	default:
		break;
	}
	return fall_through(flow, address + effect.size, &state,
			    effect.kind == FLOW_CALL);
}

static int compare_nodes(const void *a, const void *b)
{
	const struct node *left = a, *right = b;

	return (left->address > right->address) -
	       (left->address < right->address);
}

static void add_rules(struct flow *flow)
{
	struct draft draft = { 0 };
	const struct node *node;
	struct sfu_rule rule;

	qsort(flow->nodes.items, flow->nodes.count, sizeof(*node),
	      compare_nodes);
	vector_for_each(node, &flow->nodes) {
		if (node->address != draft.start + draft.size) {
			encoder_add(flow->encoder, &draft);
			draft_reset(&draft, node->address, 0);
		}
		make_rule(flow->image->arch, &node->state, &rule);
		draft_add(&draft, draft.size, &rule);
		draft.size += node->size;
		insert(&flow->claimed, node->address);
	}
	encoder_add(flow->encoder, &draft);
	free(draft.rows.items);
}

static void analyse(struct flow *flow, u64 entry, struct flow_state state)
{
	const u32 *slot;
	const u64 *callee;
	bool sound;

	vector_for_each(slot, &flow->used_slots)
		flow->numbers[*slot] = 0;
	flow->used_slots.count = 0;
	flow->nodes.count = 0;
	flow->changed.count = 0;
	flow->callees.count = 0;

	sound = reach(flow, entry, &state);
	while (sound && flow->changed.count)
		sound = visit(flow, flow->changed.items[--flow->changed.count]);
	if (!sound || !flow->nodes.count)
		return;
	add_rules(flow);
	vector_for_each(callee, &flow->callees)
		flow_add_entry(flow, *callee);
}

struct flow *flow_create(struct image *image, struct encoder *encoder)
{
	struct flow *flow = allocate(sizeof(*flow));

	flow->image = image;
	flow->encoder = encoder;
	return flow;
}

void flow_add_entry(struct flow *flow, u64 entry)
{
	if (!entry || !is_free(flow, entry) || contains(&flow->entries, entry))
		return;
	insert(&flow->entries, entry);
	vector_add(&flow->waiting, entry);
}

void flow_add_outermost(struct flow *flow, u64 entry)
{
	analyse(flow, entry, (struct flow_state){ .outermost = true });
}

void flow_finish(struct flow *flow)
{
	size_t i;

	for (i = 0; i < flow->waiting.count; i++)
		analyse(flow, flow->waiting.items[i],
			flow_entry_state(flow->image->arch));
	tdestroy(flow->entries, keep_address);
	tdestroy(flow->claimed, keep_address);
	free(flow->waiting.items);
	free(flow->nodes.items);
	free(flow->changed.items);
	free(flow->callees.items);
	free(flow->used_slots.items);
	free(flow);
}
