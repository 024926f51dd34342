// SPDX-License-Identifier: GPL-2.0-only
/*
 * Derives rules by following instructions. It starts from the entry points that
 * the file names, and then tries guesses: the cases of a switch, and whatever
 * code is left over.
 *
 * A guess is kept only if the code confirms it: by returning with the stack as
 * it found it, by joining known code in the same state, or by building a frame
 * and making a call.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "analysis.h"
#include "decode.h"
#include "noreturn.h"

#define MAX_INSTRUCTIONS 32768 /* of one function */
#define MAX_DECODED (4u << 20) /* of one file */
#define MAX_PADDING 64
#define MAX_FORWARDER 4
#define MAX_REACH 32768

/* One instruction. */
struct node {
	u64 address;
	u32 size;
	u32 bucket; /* in the hash table */
	struct frame_state state; /* before the instruction */
};

struct analysis {
	struct image *image;
	struct encoder *encoder;
	u32 nr_decoded;
	/* The last gap found between sealed functions. */
	u64 gap_start, gap_end;
	void *entries, *claimed; /* search trees of nodes */
	VECTOR(u64) waiting;
	struct noreturn_finder noreturn;

	/* State of the function being analysed. */
	VECTOR(struct node) nodes;
	u32 buckets[2 * MAX_INSTRUCTIONS]; /* hash table of node index + 1 */
	VECTOR(u32) changed;
	VECTOR(u64) callees;
	/* Addresses after calls that may not return. */
	VECTOR(struct node) return_sites;
	struct frame_state switch_state;
	bool has_switch;

	/* State of the current guess, if any. */
	bool guessing, confirmed;
	size_t nr_known; /* nodes that predate the guess */
};

static struct insn_effect peek_insn(struct analysis *analysis, u64 address)
{
	struct frame_state unused = frame_at_entry(analysis->image->arch);

	analysis->nr_decoded++;
	return decode_insn(analysis->image, address, &unused);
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

/* @node's address must not be in the tree yet. */
static void insert(void **tree, const struct node *node)
{
	if (!tsearch(memcpy(allocate(sizeof(*node)), node, sizeof(*node)), tree,
		     compare_nodes))
		abort();
}

static const struct encoder_entry *function_at(struct analysis *analysis,
					       u64 address)
{
	const struct encoder_entry *entry;

	if (address >= analysis->gap_start && address < analysis->gap_end)
		return NULL;
	entry = encoder_search(analysis->encoder, address);
	if (entry && entry->start <= address)
		return entry;
	analysis->gap_start = address;
	analysis->gap_end = entry ? entry->start : U64_MAX;
	return NULL;
}

static bool is_free(struct analysis *analysis, u64 address)
{
	return !function_at(analysis, address) &&
	       image_is_code(analysis->image, address, 1) &&
	       !find(&analysis->claimed, address);
}

static struct sfu_location slot_location(s32 slot)
{
	if (slot > 0)
		return sfu_saved_at(-slot);
	return (struct sfu_location){ .base = slot ? SFU_BASE_LOST :
						     SFU_BASE_SAME };
}

static bool make_rule(enum sfu_arch arch, const struct frame_state *state,
		      struct sfu_rule *rule)
{
	s32 rbx = state->slots[SLOT_RBX];

	*rule = (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST };
	if (state->outermost)
		return true;
	rule->kind = SFU_RULE_FRAME;
	rule->cfa = state->sp != UNKNOWN_DISTANCE ?
			    sfu_in_register(sfu_sp_register(arch), state->sp) :
			    sfu_in_register(sfu_fp_register(arch), state->fp);
	rule->ra = slot_location(state->slots[SLOT_RA]);
	rule->fp = slot_location(state->slots[SLOT_FP]);
	rule->saved = sfu_saved_all_lost(arch);
	if (arch == SFU_X86_64 && rbx > 0)
		rule->saved = sfu_saved_with_slot(rule->saved, 0, -rbx);
	else if (arch == SFU_X86_64 && rbx == SLOT_UNSAVED)
		rule->saved = sfu_saved_with(rule->saved, 0, SFU_SAVED_SAME);
	return rule->cfa.offset >= sfu_call_push(arch) &&
	       rule->ra.base != SFU_BASE_LOST;
}

static bool is_same(const struct frame_state *a, const struct frame_state *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static bool is_as_at_entry(struct analysis *analysis,
			   const struct frame_state *state)
{
	struct frame_state entry = frame_at_entry(analysis->image->arch);

	return !state->outermost && state->sp == entry.sp &&
	       state->slots[SLOT_RA] == entry.slots[SLOT_RA];
}

/* Weakens @known to hold for @other too. False if they contradict. */
static bool meet(struct frame_state *known, const struct frame_state *other)
{
	if (known->sp != other->sp)
		known->sp = UNKNOWN_DISTANCE;
	if (known->fp != other->fp)
		known->fp = UNKNOWN_DISTANCE;
	return known->outermost == other->outermost &&
	       !memcmp(known->slots, other->slots, sizeof(known->slots));
}

static bool join(struct analysis *analysis, u32 number,
		 const struct frame_state *state)
{
	struct node *node = &analysis->nodes.items[number];
	struct frame_state met = node->state;

	if (!meet(&met, state))
		return false;
	if (number < analysis->nr_known) {
		analysis->confirmed = true;
		return is_same(&met, &node->state);
	}
	if (!is_same(&met, &node->state))
		vector_add(&analysis->changed, number);
	node->state = met;
	return true;
}

/*
 * Handles a jump out of the function. False if it disproves the current guess.
 */
static bool leave_function(struct analysis *analysis, u64 address,
			   const struct frame_state *state)
{
	const struct encoder_entry *function = function_at(analysis, address);
	const struct node *claimed = find(&analysis->claimed, address);

	if (!analysis->guessing)
		return true;
	analysis->confirmed = true;
	if (claimed)
		return is_same(&claimed->state, state);
	return function && is_as_at_entry(analysis, state);
}

static u32 find_bucket(const struct analysis *analysis, u64 address)
{
	u32 bucket = address * 2654435761u % ARRAY_SIZE(analysis->buckets);

	while (analysis->buckets[bucket] &&
	       analysis->nodes.items[analysis->buckets[bucket] - 1].address !=
		       address)
		bucket = (bucket + 1) % ARRAY_SIZE(analysis->buckets);
	return bucket;
}

static bool reach(struct analysis *analysis, u64 address,
		  const struct frame_state *state)
{
	u32 bucket = find_bucket(analysis, address);

	if (analysis->buckets[bucket])
		return join(analysis, analysis->buckets[bucket] - 1, state);
	if (!is_free(analysis, address))
		return leave_function(analysis, address, state);
	if (analysis->guessing && find(&analysis->entries, address) &&
	    !is_as_at_entry(analysis, state))
		return false;
	if (analysis->nodes.count == MAX_INSTRUCTIONS)
		return false;
	vector_add(&analysis->changed, analysis->nodes.count);
	vector_add(&analysis->nodes,
		   (struct node){ address, 0, bucket, *state });
	analysis->buckets[bucket] = analysis->nodes.count;
	return true;
}

/*
 * Continues after a call. If the callee in fact never returns, the bytes at
 * @address are padding or another function, and must not get this state.
 */
static bool return_from_call(struct analysis *analysis, u64 address,
			     const struct frame_state *state)
{
	const struct node *claimed = find(&analysis->claimed, address);

	if (find(&analysis->entries, address) ||
	    function_at(analysis, address) ||
	    (claimed && !is_same(&claimed->state, state)))
		return true;
	if (peek_insn(analysis, address).kind != INSN_PADDING &&
	    address - analysis->nodes.items[0].address + MAX_REACH <
		    2 * MAX_REACH)
		return reach(analysis, address, state);
	/*
	 * Try this address later, as a guess. Padding here may only align a
	 * loop. Far from its entry, the function has only cold parts, and
	 * another function's may follow with no padding between.
	 */
	vector_add(&analysis->return_sites,
		   (struct node){ .address = address, .state = *state });
	return true;
}

/*
 * Tests a guess at a call: the ABIs require an aligned sp there, and the return
 * address must have been saved.
 */
static bool is_valid_call_state(struct analysis *analysis,
				const struct frame_state *state)
{
	if (state->outermost || state->sp == UNKNOWN_DISTANCE)
		return true;
	analysis->confirmed |= !analysis->nr_known;
	return !(state->sp % 16) && state->slots[SLOT_RA] > 0;
}

static bool visit(struct analysis *analysis, u32 number)
{
	struct node *node = &analysis->nodes.items[number];
	struct frame_state state = node->state;
	struct insn_effect effect;
	struct sfu_rule rule;
	u64 next;

	if (!make_rule(analysis->image->arch, &state, &rule) ||
	    ++analysis->nr_decoded > MAX_DECODED)
		return false;
	effect = decode_insn(analysis->image, node->address, &state);
	node->size = effect.size;
	next = node->address + effect.size;
	switch (effect.kind) {
	case INSN_UNKNOWN:
		return false;
	case INSN_RETURN:
		analysis->confirmed = true;
		return is_as_at_entry(analysis, &state);
	case INSN_COMPUTED_JUMP:
		/*
		 * Of several computed jumps, one inside the frame is most
		 * likely the switch.
		 */
		if (!analysis->has_switch || !is_as_at_entry(analysis, &state))
			analysis->switch_state = state;
		analysis->has_switch = true;
		/* A function that only forwards a call. */
		analysis->confirmed |=
			analysis->nodes.count <= MAX_FORWARDER &&
			!analysis->nr_known &&
			!(analysis->nodes.items[0].address % 16) &&
			is_as_at_entry(analysis, &state);
		return true;
	case INSN_TRAP:
		return true;
	case INSN_JUMP:
		return reach(analysis, effect.target, &state);
	case INSN_BRANCH:
		return reach(analysis, effect.target, &state) &&
		       reach(analysis, next, &state);
	case INSN_CALL:
		vector_add(&analysis->callees, effect.target);
		return (!analysis->guessing ||
			is_valid_call_state(analysis, &state)) &&
		       (never_returns(&analysis->noreturn, effect.target) ||
			return_from_call(analysis, next, &state));
	default:
		/* Code that moves to another stack cannot be followed further. */
		return !make_rule(analysis->image->arch, &state, &rule) ||
		       reach(analysis, next, &state);
	}
}

static void drop_nodes_from(struct analysis *analysis, size_t count)
{
	while (analysis->nodes.count > count)
		analysis->buckets[analysis->nodes.items[--analysis->nodes.count]
					  .bucket] = 0;
}

/*
 * Adds the code reachable from @address to the current function. On failure,
 * adds nothing.
 */
static bool follow(struct analysis *analysis, u64 address,
		   struct frame_state state, bool guessing)
{
	size_t nr_callees = analysis->callees.count;
	size_t nr_return_sites = analysis->return_sites.count;
	bool sound;

	analysis->guessing = guessing;
	analysis->confirmed = !guessing;
	analysis->nr_known = analysis->nodes.count;
	analysis->changed.count = 0;
	sound = reach(analysis, address, &state);
	while (sound && analysis->changed.count)
		sound = visit(
			analysis,
			analysis->changed.items[--analysis->changed.count]);
	if (sound && analysis->confirmed)
		return true;
	drop_nodes_from(analysis, analysis->nr_known);
	analysis->callees.count = nr_callees;
	analysis->return_sites.count = nr_return_sites;
	return false;
}

static bool is_unseen(struct analysis *analysis, u64 address)
{
	return !analysis->buckets[find_bucket(analysis, address)] &&
	       is_free(analysis, address) && !find(&analysis->entries, address);
}

static void follow_return_sites(struct analysis *analysis)
{
	while (analysis->return_sites.count) {
		struct node node =
			analysis->return_sites
				.items[--analysis->return_sites.count];

		follow(analysis, node.address, node.state, true);
	}
}

/* A switch's cases lie in the holes between the rest of its function. */
static void follow_cases(struct analysis *analysis)
{
	struct insn_effect effect;
	size_t i;

	for (i = 0; analysis->has_switch && i < analysis->nodes.count; i++) {
		u64 hole = analysis->nodes.items[i].address +
			   analysis->nodes.items[i].size;
		u64 at = hole;

		while (is_unseen(analysis, at) && at - hole < MAX_PADDING &&
		       (effect = peek_insn(analysis, at)).kind == INSN_PADDING)
			at += effect.size;
		if (is_unseen(analysis, at))
			follow(analysis, at, analysis->switch_state, true);
		follow_return_sites(analysis);
	}
}

static void add_rules(struct analysis *analysis)
{
	struct row_list list = { 0 };
	const struct node *node;
	struct sfu_rule rule;

	qsort(analysis->nodes.items, analysis->nodes.count, sizeof(*node),
	      compare_nodes);
	vector_for_each(node, &analysis->nodes) {
		if (node->address != list.start + list.size) {
			encoder_add(analysis->encoder, &list);
			row_list_reset(&list, node->address, 0);
		}
		make_rule(analysis->image->arch, &node->state, &rule);
		row_list_add(&list, list.size, &rule);
		list.size += node->size;
		insert(&analysis->claimed, node);
	}
	encoder_add(analysis->encoder, &list);
	free(list.rows.items);
}

static void analyse(struct analysis *analysis, u64 entry,
		    struct frame_state state, bool guessing)
{
	const u64 *callee;

	analysis->callees.count = 0;
	analysis->has_switch = false;
	if (!is_free(analysis, entry) ||
	    !follow(analysis, entry, state, guessing))
		return;
	follow_return_sites(analysis);
	follow_cases(analysis);
	add_rules(analysis);
	drop_nodes_from(analysis, 0);
	vector_for_each(callee, &analysis->callees)
		analysis_add_entry(analysis, *callee);
}

static void analyse_waiting(struct analysis *analysis)
{
	size_t i;

	for (i = 0; i < analysis->waiting.count; i++)
		analyse(analysis, analysis->waiting.items[i],
			frame_at_entry(analysis->image->arch), false);
	analysis->waiting.count = 0;
}

struct analysis *analysis_create(struct image *image, struct encoder *encoder)
{
	struct analysis *analysis = allocate(sizeof(*analysis));

	analysis->image = image;
	analysis->noreturn.image = image;
	analysis->encoder = encoder;
	return analysis;
}

void analysis_add_entry(struct analysis *analysis, u64 entry)
{
	if (!entry || !is_free(analysis, entry) ||
	    find(&analysis->entries, entry))
		return;
	insert(&analysis->entries, &(struct node){ .address = entry });
	vector_add(&analysis->waiting, entry);
}

void analysis_add_outermost(struct analysis *analysis, u64 entry)
{
	analyse(analysis, entry, (struct frame_state){ .outermost = true },
		false);
}

static bool ends_block(struct insn_effect effect)
{
	return effect.kind != INSN_NEXT && effect.kind != INSN_BRANCH;
}

/* Tries as an entry point each address that no instruction falls through to. */
void analysis_search(struct analysis *analysis, u64 start, u64 end)
{
	struct insn_effect effect = { INSN_TRAP, 0, 0 };
	u64 at;

	analyse_waiting(analysis);
	for (at = start; at < end && analysis->nr_decoded < MAX_DECODED;
	     at += effect.size) {
		bool may_begin = ends_block(effect);

		effect = peek_insn(analysis, at);
		/* Zeros fill the space between sections. */
		if (may_begin && analysis->image->arch == SFU_X86_64 &&
		    image_matches(analysis->image, at, "", 1))
			effect = (struct insn_effect){ INSN_PADDING, 1, 0 };
		/* Data: there is no telling where instructions begin after it. */
		if (effect.kind == INSN_UNKNOWN || !effect.size)
			effect.size = 16 - at % 16;
		else if (may_begin && effect.kind != INSN_PADDING &&
			 effect.kind != INSN_TRAP)
			analyse(analysis, at,
				frame_at_entry(analysis->image->arch), true);
		analyse_waiting(analysis);
	}
}

void analysis_finish(struct analysis *analysis)
{
	analyse_waiting(analysis);
	noreturn_release(&analysis->noreturn);
	tdestroy(analysis->entries, free);
	tdestroy(analysis->claimed, free);
	free(analysis->waiting.items);
	free(analysis->nodes.items);
	free(analysis->changed.items);
	free(analysis->callees.items);
	free(analysis->return_sites.items);
	free(analysis);
}
