// SPDX-License-Identifier: GPL-2.0-only
/*
 * Code is followed from the entry points that the file names, and then from
 * guesses: the cases of a switch, and whatever is left over. A guess is kept only
 * if the code bears it out, by returning with the stack as it found it, joining
 * known code in the same state, or building a frame and making a call.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "analysis.h"
#include "decode.h"
#include "noreturn.h"

#define MAX_INSTRUCTIONS 32768 /* of one function */
#define MAX_STEPS (4u << 20) /* of one file */
#define MAX_PADDING 64
#define MAX_FORWARDER 4
#define MAX_REACH 32768

struct node {
	u64 address;
	u32 size;
	u32 slot; /* in the hash table */
	struct flow_state state; /* before the instruction */
};

struct flow {
	struct image *image;
	struct encoder *encoder;
	u32 steps;
	u64 gap_start, gap_end; /* seen last between the sealed functions */
	void *entries, *claimed; /* search trees of nodes */
	VECTOR(u64) waiting;
	struct noreturn_finder noreturn;

	/* Of the function at hand. */
	VECTOR(struct node) nodes;
	u32 numbers[2 * MAX_INSTRUCTIONS]; /* a hash table of nodes, from 1 */
	VECTOR(u32) changed;
	VECTOR(u64) callees;
	VECTOR(struct node) doubtful; /* where calls may return to */
	struct flow_state switch_state;
	bool has_switch;

	/* Of the guess at hand, if any. */
	bool guessing, borne_out;
	size_t nr_settled; /* nodes from before it */
};

static struct flow_effect look_at(struct flow *flow, u64 address)
{
	struct flow_state unused = flow_entry_state(flow->image->arch);

	flow->steps++;
	return flow_step(flow->image, address, &unused);
}

static int compare_nodes(const void *a, const void *b)
{
	const struct node *left = a, *right = b;

	return (left->address > right->address) -
	       (left->address < right->address);
}

static const struct node *find(void *const *tree, u64 address)
{
	struct node key = { .address = address };
	struct node **found = tfind(&key, tree, compare_nodes);

	return found ? *found : NULL;
}

/* Its address must not be in the tree. */
static void insert(void **tree, const struct node *node)
{
	if (!tsearch(memcpy(allocate(sizeof(*node)), node, sizeof(*node)), tree,
		     compare_nodes))
		abort();
}

static const struct encoder_entry *function_at(struct flow *flow, u64 address)
{
	const struct encoder_entry *entry;

	if (address >= flow->gap_start && address < flow->gap_end)
		return NULL;
	entry = encoder_search(flow->encoder, address);
	if (entry && entry->start <= address)
		return entry;
	flow->gap_start = address;
	flow->gap_end = entry ? entry->start : U64_MAX;
	return NULL;
}

static bool is_free(struct flow *flow, u64 address)
{
	return !function_at(flow, address) &&
	       image_is_code(flow->image, address, 1) &&
	       !find(&flow->claimed, address);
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

static bool is_same(const struct flow_state *a, const struct flow_state *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static bool is_as_at_entry(struct flow *flow, const struct flow_state *state)
{
	struct flow_state entry = flow_entry_state(flow->image->arch);

	return !state->outermost && state->sp == entry.sp &&
	       state->slots[FLOW_RA] == entry.slots[FLOW_RA];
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

static bool join(struct flow *flow, u32 number, const struct flow_state *state)
{
	struct node *node = &flow->nodes.items[number];
	struct flow_state met = node->state;

	if (!meet(&met, state))
		return false;
	if (number < flow->nr_settled) {
		flow->borne_out = true;
		return is_same(&met, &node->state);
	}
	if (!is_same(&met, &node->state))
		vector_add(&flow->changed, number);
	node->state = met;
	return true;
}

/* Into code that has rules already. */
static bool leave(struct flow *flow, u64 address, const struct flow_state *state)
{
	const struct encoder_entry *function = function_at(flow, address);
	const struct node *claimed = find(&flow->claimed, address);

	if (!flow->guessing)
		return true;
	flow->borne_out = true;
	if (claimed)
		return is_same(&claimed->state, state);
	return function && is_as_at_entry(flow, state);
}

static u32 find_slot(const struct flow *flow, u64 address)
{
	u32 slot = address * 2654435761u % ARRAY_SIZE(flow->numbers);

	while (flow->numbers[slot] &&
	       flow->nodes.items[flow->numbers[slot] - 1].address != address)
		slot = (slot + 1) % ARRAY_SIZE(flow->numbers);
	return slot;
}

static bool reach(struct flow *flow, u64 address, const struct flow_state *state)
{
	u32 slot = find_slot(flow, address);

	if (flow->numbers[slot])
		return join(flow, flow->numbers[slot] - 1, state);
	if (!is_free(flow, address))
		return leave(flow, address, state);
	if (flow->guessing && find(&flow->entries, address) &&
	    !is_as_at_entry(flow, state))
		return false;
	if (flow->nodes.count == MAX_INSTRUCTIONS)
		return false;
	vector_add(&flow->changed, flow->nodes.count);
	vector_add(&flow->nodes, (struct node){ address, 0, slot, *state });
	flow->numbers[slot] = flow->nodes.count;
	return true;
}

/* If it never does after all, what comes next is padding or another function. */
static bool return_from_call(struct flow *flow, u64 address,
			     const struct flow_state *state)
{
	const struct node *claimed = find(&flow->claimed, address);

	if (find(&flow->entries, address) || function_at(flow, address) ||
	    (claimed && !is_same(&claimed->state, state)))
		return true;
	if (look_at(flow, address).kind != FLOW_PADDING &&
	    address - flow->nodes.items[0].address + MAX_REACH < 2 * MAX_REACH)
		return reach(flow, address, state);
	/*
	 * Padding also comes before a loop. And far from its entry, a function has
	 * only cold parts, which lie next to those of others with nothing between.
	 */
	vector_add(&flow->doubtful,
		   (struct node){ .address = address, .state = *state });
	return true;
}

/* The ABIs want sp aligned at a call, which it is not at an x86 entry. */
static bool is_fit_to_call(struct flow *flow, const struct flow_state *state)
{
	if (state->outermost || state->sp == FLOW_UNKNOWN_DISTANCE)
		return true;
	flow->borne_out |= !flow->nr_settled;
	return !(state->sp % 16) && state->slots[FLOW_RA] > 0;
}

static bool visit(struct flow *flow, u32 number)
{
	struct node *node = &flow->nodes.items[number];
	struct flow_state state = node->state;
	struct flow_effect effect;
	struct sfu_rule rule;
	u64 next;

	if (!make_rule(flow->image->arch, &state, &rule) ||
	    ++flow->steps > MAX_STEPS)
		return false;
	effect = flow_step(flow->image, node->address, &state);
	node->size = effect.size;
	next = node->address + effect.size;
	switch (effect.kind) {
	case FLOW_UNKNOWN:
		return false;
	case FLOW_RETURN:
		flow->borne_out = true;
		return is_as_at_entry(flow, &state);
	case FLOW_COMPUTED_JUMP:
		/* Of several, the one inside the frame is the likelier switch. */
		if (!flow->has_switch || !is_as_at_entry(flow, &state))
			flow->switch_state = state;
		flow->has_switch = true;
		/* A function that only forwards a call. */
		flow->borne_out |= flow->nodes.count <= MAX_FORWARDER &&
				   !flow->nr_settled &&
				   !(flow->nodes.items[0].address % 16) &&
				   is_as_at_entry(flow, &state);
		return true;
	case FLOW_TRAP:
		return true;
	case FLOW_JUMP:
		return reach(flow, effect.target, &state);
	case FLOW_BRANCH:
		return reach(flow, effect.target, &state) &&
		       reach(flow, next, &state);
	case FLOW_CALL:
		vector_add(&flow->callees, effect.target);
		return (!flow->guessing || is_fit_to_call(flow, &state)) &&
		       (never_returns(&flow->noreturn, effect.target) ||
			return_from_call(flow, next, &state));
	default:
		/* Code that moves to another stack cannot be followed further. */
		return !make_rule(flow->image->arch, &state, &rule) ||
		       reach(flow, next, &state);
	}
}

static void forget_from(struct flow *flow, size_t count)
{
	while (flow->nodes.count > count)
		flow->numbers[flow->nodes.items[--flow->nodes.count].slot] = 0;
}

/* Adds to the function at hand, or leaves it as it was. */
static bool follow(struct flow *flow, u64 address, struct flow_state state,
		   bool guessing)
{
	size_t nr_callees = flow->callees.count;
	size_t nr_doubtful = flow->doubtful.count;
	bool sound;

	flow->guessing = guessing;
	flow->borne_out = !guessing;
	flow->nr_settled = flow->nodes.count;
	flow->changed.count = 0;
	sound = reach(flow, address, &state);
	while (sound && flow->changed.count)
		sound = visit(flow, flow->changed.items[--flow->changed.count]);
	if (sound && flow->borne_out)
		return true;
	forget_from(flow, flow->nr_settled);
	flow->callees.count = nr_callees;
	flow->doubtful.count = nr_doubtful;
	return false;
}

static bool is_unseen(struct flow *flow, u64 address)
{
	return !flow->numbers[find_slot(flow, address)] &&
	       is_free(flow, address) && !find(&flow->entries, address);
}

static void follow_doubtful(struct flow *flow)
{
	while (flow->doubtful.count) {
		struct node node = flow->doubtful.items[--flow->doubtful.count];

		follow(flow, node.address, node.state, true);
	}
}

/* A switch's cases lie in the holes between the rest of its function. */
static void follow_cases(struct flow *flow)
{
	struct flow_effect effect;
	size_t i;

	for (i = 0; flow->has_switch && i < flow->nodes.count; i++) {
		u64 hole = flow->nodes.items[i].address +
			   flow->nodes.items[i].size;
		u64 at = hole;

		while (is_unseen(flow, at) && at - hole < MAX_PADDING &&
		       (effect = look_at(flow, at)).kind == FLOW_PADDING)
			at += effect.size;
		if (is_unseen(flow, at))
			follow(flow, at, flow->switch_state, true);
		follow_doubtful(flow);
	}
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
		insert(&flow->claimed, node);
	}
	encoder_add(flow->encoder, &draft);
	free(draft.rows.items);
}

static void analyse(struct flow *flow, u64 entry, struct flow_state state,
		    bool guessing)
{
	const u64 *callee;

	flow->callees.count = 0;
	flow->has_switch = false;
	if (!is_free(flow, entry) || !follow(flow, entry, state, guessing))
		return;
	follow_doubtful(flow);
	follow_cases(flow);
	add_rules(flow);
	forget_from(flow, 0);
	vector_for_each(callee, &flow->callees)
		flow_add_entry(flow, *callee);
}

static void analyse_waiting(struct flow *flow)
{
	size_t i;

	for (i = 0; i < flow->waiting.count; i++)
		analyse(flow, flow->waiting.items[i],
			flow_entry_state(flow->image->arch), false);
	flow->waiting.count = 0;
}

struct flow *flow_create(struct image *image, struct encoder *encoder)
{
	struct flow *flow = allocate(sizeof(*flow));

	flow->image = image;
	flow->noreturn.image = image;
	flow->encoder = encoder;
	return flow;
}

void flow_add_entry(struct flow *flow, u64 entry)
{
	if (!entry || !is_free(flow, entry) || find(&flow->entries, entry))
		return;
	insert(&flow->entries, &(struct node){ .address = entry });
	vector_add(&flow->waiting, entry);
}

void flow_add_outermost(struct flow *flow, u64 entry)
{
	analyse(flow, entry, (struct flow_state){ .outermost = true }, false);
}

static bool ends_block(struct flow_effect effect)
{
	return effect.kind != FLOW_NEXT && effect.kind != FLOW_BRANCH;
}

/* Tries each address that the instruction before it does not run into. */
void flow_search(struct flow *flow, u64 start, u64 end)
{
	struct flow_effect effect = { FLOW_TRAP, 0, 0 };
	u64 at;

	analyse_waiting(flow);
	for (at = start; at < end && flow->steps < MAX_STEPS;
	     at += effect.size) {
		bool may_begin = ends_block(effect);

		effect = look_at(flow, at);
		/* Zeros fill the space between sections. */
		if (may_begin && flow->image->arch == SFU_X86_64 &&
		    image_matches(flow->image, at, "", 1))
			effect = (struct flow_effect){ FLOW_PADDING, 1, 0 };
		/* Data: there is no telling where instructions begin after it. */
		if (effect.kind == FLOW_UNKNOWN || !effect.size)
			effect.size = 16 - at % 16;
		else if (may_begin && effect.kind != FLOW_PADDING &&
			 effect.kind != FLOW_TRAP)
			analyse(flow, at, flow_entry_state(flow->image->arch),
				true);
		analyse_waiting(flow);
	}
}

void flow_finish(struct flow *flow)
{
	analyse_waiting(flow);
	noreturn_release(&flow->noreturn);
	tdestroy(flow->entries, free);
	tdestroy(flow->claimed, free);
	free(flow->waiting.items);
	free(flow->nodes.items);
	free(flow->changed.items);
	free(flow->callees.items);
	free(flow->doubtful.items);
	free(flow);
}
