// SPDX-License-Identifier: GPL-2.0-only
/* Carries the frame's state along each path until nothing changes. */
#include <stdlib.h>
#include <string.h>

#include "flow.h"

#define MAX_PADDING 64
#define MAX_FORWARDER 4
#define MAX_REACH 32768

struct flow *flow_create(struct image *image, const struct flow_bounds *bounds,
			 void *context, u32 max_decodes)
{
	struct flow *flow = allocate(sizeof(*flow));

	flow->image = image;
	flow->noreturn.image = image;
	flow->bounds = bounds;
	flow->context = context;
	flow->decodes_left = max_decodes;
	return flow;
}

void flow_destroy(struct flow *flow)
{
	noreturn_release(&flow->noreturn);
	free(flow->nodes.items);
	free(flow->changed.items);
	free(flow->callees.items);
	free(flow->return_sites.items);
	free(flow);
}

struct insn_effect flow_peek(struct flow *flow, u64 address)
{
	if (!flow->decodes_left)
		return (struct insn_effect){ INSN_UNKNOWN };
	flow->decodes_left--;
	return peek_insn(flow->image, address);
}

static u32 find_bucket(const struct flow *flow, u64 address)
{
	u32 bucket = address * 2654435761u % ARRAY_SIZE(flow->buckets);

	while (flow->buckets[bucket] &&
	       flow->nodes.items[flow->buckets[bucket] - 1].address != address)
		bucket = (bucket + 1) % ARRAY_SIZE(flow->buckets);
	return bucket;
}

static bool has_node(const struct flow *flow, u64 address)
{
	return flow->buckets[find_bucket(flow, address)];
}

static bool is_same_frame(const struct frame_state *a,
			  const struct frame_state *b)
{
	struct sfu_rule left = frame_rule(a, true), right = frame_rule(b, true);

	return value_equal(frame_sp(a), frame_sp(b)) &&
	       sfu_rule_equal(&left, &right);
}

static bool join(struct flow *flow, u32 number, const struct frame_state *state)
{
	struct flow_node *node = &flow->nodes.items[number];
	struct frame_state met = node->state;

	if (!frame_meet(&met, state))
		return false;
	if (number < flow->nr_known) {
		flow->confirmed = true;
		return is_same_frame(&met, &node->state);
	}
	if (!memcmp(&met, &node->state, sizeof(met)))
		return true;
	node->state = met;
	if (!node->is_queued)
		vector_add(&flow->changed, number);
	node->is_queued = true;
	return true;
}

static bool reach(struct flow *flow, u64 address,
		  const struct frame_state *state)
{
	u32 bucket = find_bucket(flow, address);
	enum evidence evidence = EVIDENCE_NONE;
	struct flow_node *node;

	if (flow->buckets[bucket])
		return join(flow, flow->buckets[bucket] - 1, state);
	if (flow->guessing)
		evidence = flow->bounds->weigh(flow->context, address, state);
	if (evidence == EVIDENCE_AGAINST)
		return false;
	flow->confirmed |= evidence == EVIDENCE_FOR;
	if (!flow->bounds->contains(flow->context, address)) {
		flow->tail_calls |= frame_is_as_at_entry(state);
		return true;
	}
	if (flow->nodes.count == FLOW_MAX_NODES)
		return false;
	vector_add(&flow->changed, flow->nodes.count);
	vector_reserve(&flow->nodes, 1);
	node = &flow->nodes.items[flow->nodes.count++];
	node->address = address;
	node->bucket = bucket;
	node->is_queued = true;
	node->state = *state;
	flow->buckets[bucket] = flow->nodes.count;
	return true;
}

/*
 * Ends a path on which the caller's frame is out of sight, as it is after a move
 * to another stack. That is sound unless known code relies on the frame.
 */
static bool lose_frame(struct flow *flow, u64 next)
{
	flow->loses_frame = true;
	return !flow->guessing && !has_node(flow, next);
}

/*
 * Tests a guess at a call. The ABIs require an aligned sp there, which assembly
 * ignores only when it calls its own helpers.
 */
static bool is_valid_call(struct flow *flow, u64 callee,
			  const struct frame_state *state)
{
	struct value sp = frame_sp(state);

	if (state->outermost || sp.base != VALUE_CFA)
		return true;
	if (sp.offset % 16)
		return callee && surely_returns(&flow->noreturn, callee);
	flow->confirmed |= !flow->nr_known && state->saved_at[CALLER_RA].base;
	return true;
}

static bool relies_on_scratch(const struct frame_state *state)
{
	struct sfu_rule rule = frame_rule(state, false);

	return rule.kind == SFU_RULE_FRAME &&
	       (sfu_register_is_scratch(state->arch, rule.cfa.reg) ||
		(rule.ra.base == SFU_BASE_REGISTER &&
		 sfu_register_is_scratch(state->arch, rule.ra.reg)));
}

/*
 * Continues after a call. If the callee in fact never returns, the bytes at
 * @next are padding or another function, and must not get this state.
 */
static bool visit_call(struct flow *flow, u64 callee, u64 next,
		       const struct frame_state *state)
{
	vector_add(&flow->callees, callee);
	if (!frame_has_rule(state))
		return lose_frame(flow, next);
	flow->trusts_callee |= relies_on_scratch(state);
	if (flow->guessing && !is_valid_call(flow, callee, state))
		return false;
	if (flow->bounds->is_entry(flow->context, next) ||
	    !flow->bounds->may_return_to(flow->context, next, state) ||
	    (!flow->skips_callees && never_returns(&flow->noreturn, callee)))
		return true;
	if (flow_peek(flow, next).kind != INSN_PADDING &&
	    next - flow->nodes.items[0].address + MAX_REACH < 2 * MAX_REACH)
		return reach(flow, next, state);
	/*
	 * Try this address later, as a guess. Padding here may only align a
	 * loop. Far from its entry, the function has only cold parts, and
	 * another function's may follow with no padding between.
	 */
	vector_add(&flow->return_sites,
		   (struct flow_node){ .address = next, .state = *state });
	return true;
}

static void visit_computed_jump(struct flow *flow,
				const struct frame_state *state)
{
	bool is_frameless = frame_is_as_at_entry(state);

	/* Of several computed jumps, one inside the frame is likely the switch. */
	if (!flow->has_switch || !is_frameless)
		flow->switch_state = *state;
	flow->has_switch = true;
	flow->tail_calls |= is_frameless;
	/* A function that only forwards a call. */
	flow->confirmed |= is_frameless && !flow->nr_known &&
			   flow->nodes.count <= MAX_FORWARDER &&
			   !(flow->nodes.items[0].address % 16);
}

static bool visit_return(struct flow *flow, struct value destination,
			 const struct frame_state *state)
{
	int which;

	if (state->outermost)
		return false;
	if (frame_sp(state).base != VALUE_CFA)
		return lose_frame(flow, 0);
	flow->confirmed = true;
	flow->returns = true;
	for (which = CALLER_FP; !flow->guessing && which < NR_CALLER_VALUES;
	     which++)
		if (!frame_holds(state, frame_home(state->arch, which), which))
			flow->not_restored |= 1 << which;
	return frame_returns(state, destination);
}

static struct insn_effect execute(struct flow *flow, struct flow_node *node,
				  struct frame_state *state)
{
	enum sfu_arch arch = flow->image->arch;
	struct insn_effect effect;

	*state = node->state;
	effect = decode_insn(flow->image, node->address, state);
	node->size = effect.size;
	node->is_call = effect.kind == INSN_CALL;
	node->is_queued = false;
	/* The ABIs mark the outermost frame by clearing fp without saving it. */
	if (effect.clears_fp && !flow->fp_is_scratch &&
	    !state->saved_at[CALLER_FP].base &&
	    frame_holds(&node->state, sfu_fp_register(arch), CALLER_FP)) {
		flow->cleared_fp = true;
		state->outermost = true;
	}
	if (state->outermost)
		*state = (struct frame_state){ .arch = arch, .outermost = true };
	if (effect.kind != INSN_NEXT)
		frame_end_block(state);
	return effect;
}

/*
 * Takes one side of a branch. A loop that probes or wipes the stack moves sp
 * until it equals some register, so sp is known again on the way out.
 */
static bool reach_side(struct flow *flow, u64 address,
		       const struct frame_state *state, u32 equal_to)
{
	struct frame_state equal;

	if (!equal_to)
		return reach(flow, address, state);
	equal = *state;
	frame_assume_equal(&equal, equal_to - 1);
	return reach(flow, address, &equal);
}

static bool visit(struct flow *flow, struct flow_node *node)
{
	struct frame_state state;
	struct insn_effect effect = execute(flow, node, &state);
	u64 next = node->address + effect.size;
	u32 compared = node->state.compared;

	/* An instruction that runs into other code was guessed in data. */
	if (flow->guessing && !flow->bounds->contains(flow->context, next - 1))
		return false;
	switch (effect.kind) {
	case INSN_UNKNOWN:
		return false;
	case INSN_RETURN:
		return visit_return(flow, effect.destination, &state);
	case INSN_COMPUTED_JUMP:
		visit_computed_jump(flow, &state);
		return true;
	case INSN_TRAP:
		return true;
	case INSN_JUMP:
		return reach(flow, effect.target, &state);
	case INSN_BRANCH:
		return reach_side(flow, effect.target, &state,
				  effect.if_equal ? compared : 0) &&
		       reach_side(flow, next, &state,
				  effect.if_unequal ? compared : 0);
	case INSN_CALL:
		return visit_call(flow, effect.target, next, &state);
	default:
		return frame_has_rule(&state) ? reach(flow, next, &state) :
						lose_frame(flow, next);
	}
}

/*
 * Takes the lowest address of the last few, so that a loop tends to settle
 * before the code after it is visited.
 */
static struct flow_node *next_changed(struct flow *flow)
{
	u32 *items = flow->changed.items, number;
	size_t last = --flow->changed.count, best = last, i;

	for (i = last - sfu_min(last, (size_t)16); i < last; i++)
		if (flow->nodes.items[items[i]].address <
		    flow->nodes.items[items[best]].address)
			best = i;
	number = items[best];
	items[best] = items[last];
	return &flow->nodes.items[number];
}

static void drop_nodes_from(struct flow *flow, size_t count)
{
	while (flow->nodes.count > count)
		flow->buckets[flow->nodes.items[--flow->nodes.count].bucket] = 0;
}

/* Adds the code that is reachable from @address, or on failure nothing. */
static bool follow(struct flow *flow, u64 address,
		   const struct frame_state *state, bool guessing)
{
	size_t nr_callees = flow->callees.count;
	size_t nr_return_sites = flow->return_sites.count;
	struct frame_state switch_state = flow->switch_state;
	bool has_switch = flow->has_switch, sound;

	flow->guessing = guessing;
	flow->confirmed = !guessing;
	flow->cleared_fp = false;
	flow->returns = false;
	flow->tail_calls = false;
	flow->loses_frame = false;
	flow->trusts_callee = false;
	flow->nr_known = flow->nodes.count;
	flow->changed.count = 0;
	sound = reach(flow, address, state);
	while (sound && flow->changed.count && flow->decodes_left) {
		flow->decodes_left--;
		sound = visit(flow, next_changed(flow));
	}
	/* Only a way out shows that the register has survived the call. */
	if (flow->trusts_callee && !flow->nr_known)
		sound &= flow->returns || flow->tail_calls || flow->has_switch;
	if (sound && flow->confirmed && !flow->changed.count)
		return true;
	drop_nodes_from(flow, flow->nr_known);
	flow->callees.count = nr_callees;
	flow->return_sites.count = nr_return_sites;
	flow->switch_state = switch_state;
	flow->has_switch = has_switch;
	return false;
}

bool flow_begin(struct flow *flow, u64 entry, const struct frame_state *state,
		bool guessing)
{
	drop_nodes_from(flow, 0);
	flow->callees.count = 0;
	flow->return_sites.count = 0;
	flow->has_switch = false;
	flow->fp_is_scratch = false;
	flow->not_restored = 0;
	if (follow(flow, entry, state, guessing))
		return true;
	/* An assembly helper may use fp as it likes, if its caller saved it. */
	flow->fp_is_scratch = flow->cleared_fp;
	return flow->fp_is_scratch && follow(flow, entry, state, guessing);
}

static void guess_return_sites(struct flow *flow)
{
	while (flow->return_sites.count) {
		struct flow_node node =
			flow->return_sites.items[--flow->return_sites.count];

		follow(flow, node.address, &node.state, true);
	}
}

bool flow_guess(struct flow *flow, u64 address, const struct frame_state *state)
{
	bool kept = follow(flow, address, state, true);

	guess_return_sites(flow);
	return kept;
}

static bool is_unseen(struct flow *flow, u64 address)
{
	return !has_node(flow, address) &&
	       flow->bounds->contains(flow->context, address);
}

void flow_guess_holes(struct flow *flow, const struct frame_state *state)
{
	struct insn_effect effect;
	size_t i;

	for (i = 0; i < flow->nodes.count; i++) {
		u64 hole = flow->nodes.items[i].address +
			   flow->nodes.items[i].size;
		u64 at = hole;

		while (is_unseen(flow, at) && at - hole < MAX_PADDING &&
		       (effect = flow_peek(flow, at)).kind == INSN_PADDING)
			at += effect.size;
		if (is_unseen(flow, at) &&
		    !flow->bounds->is_entry(flow->context, at))
			flow_guess(flow, at, state);
	}
}

void flow_complete(struct flow *flow)
{
	guess_return_sites(flow);
	/* A switch's cases lie in the holes between the rest of its function. */
	if (flow->has_switch)
		flow_guess_holes(flow, &flow->switch_state);
}

static int compare_nodes(const void *a, const void *b)
{
	const struct flow_node *left = a, *right = b;

	return (left->address > right->address) -
	       (left->address < right->address);
}

void flow_sort(struct flow *flow)
{
	if (flow->nodes.count)
		qsort(flow->nodes.items, flow->nodes.count,
		      sizeof(*flow->nodes.items), compare_nodes);
}

struct frame_state flow_state_during(const struct flow_node *node)
{
	struct frame_state state = node->state;

	if (node->is_call)
		frame_call(&state);
	return state;
}
