// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the functions that have no rules, and gives them some. It starts from
 * the entry points that the file names, and then guesses at whatever code is
 * left over.
 */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "analysis.h"
#include "flow.h"
#include "sealed_index.h"

#define MAX_DECODED (8u << 20) /* of one file */

/* An entry point, or instructions that have been given the same rule. */
struct span {
	u64 start, end;
	struct sfu_rule rule; /* on sp where possible, to compare states by */
};

/* A search for an address, which narrows down the free range around it. */
struct probe {
	u64 address;
	u64 *start, *end;
};

struct analysis {
	struct image *image;
	struct encoder *encoder;
	struct sealed_index sealed;
	struct flow *flow;
	void *entries, *claimed; /* search trees of spans */
	VECTOR(u64) waiting;
	/* The last range that was found to have no rules. */
	u64 free_start, free_end;
};

static int compare_spans(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	return (left->start >= right->end) - (left->end <= right->start);
}

static const struct span *find(void *const *tree, u64 address)
{
	struct span key = { address, address + 1 };
	struct span **found = tfind(&key, tree, compare_spans);

	return found ? *found : NULL;
}

/* Does nothing if @span overlaps one that is in the tree. */
static void insert(void **tree, const struct span *span)
{
	struct span *copy = memcpy(allocate(sizeof(*span)), span, sizeof(*span));
	struct span **found = tsearch(copy, tree, compare_spans);

	if (!found)
		abort();
	if (*found != copy)
		free(copy);
}

static int compare_probe(const void *key, const void *item)
{
	const struct probe *probe = key;
	const struct span *span = item;

	if (probe->address < span->start) {
		*probe->end = sfu_min(*probe->end, span->start);
		return -1;
	}
	if (probe->address < span->end)
		return 0;
	*probe->start = sfu_max(*probe->start, span->end);
	return 1;
}

static bool is_sealed(const struct analysis *analysis, u64 address)
{
	const struct encoder_entry *entry =
		sealed_index_search(&analysis->sealed, address);

	return entry && entry->start <= address;
}

static bool is_free(void *context, u64 address)
{
	struct analysis *analysis = context;
	const struct encoder *encoder = analysis->encoder;
	const struct encoder_entry *next;
	u64 start = address, end;

	if (address >= analysis->free_start && address < analysis->free_end)
		return image_is_code(analysis->image, address, 1);
	next = sealed_index_search(&analysis->sealed, address);
	if (next && next->start <= address)
		return false;
	end = next ? next->start : U64_MAX;
	if (next && next > encoder->index.items)
		start = next[-1].start + next[-1].size;
	if (tfind(&(struct probe){ address, &start, &end }, &analysis->claimed,
		  compare_probe))
		return false;
	analysis->free_start = start;
	analysis->free_end = end;
	return image_is_code(analysis->image, address, 1);
}

static bool is_entry(void *context, u64 address)
{
	struct analysis *analysis = context;

	return find(&analysis->entries, address);
}

static bool has_rule_of(const struct span *span, const struct frame_state *state)
{
	struct sfu_rule rule = frame_rule(state, false);

	/* A jump may pass on registers that its function has overwritten. */
	if (frame_is_as_at_entry(state))
		rule = sfu_plain_rule(state->arch, 0);
	return rule.kind == span->rule.kind &&
	       !memcmp(&rule.cfa, &span->rule.cfa, sizeof(rule.cfa)) &&
	       !memcmp(&rule.ra, &span->rule.ra, sizeof(rule.ra));
}

static enum evidence weigh(void *context, u64 address,
			   const struct frame_state *state)
{
	struct analysis *analysis = context;
	const struct span *claimed;
	bool fits;

	if (is_free(analysis, address))
		return frame_is_as_at_entry(state) ||
				       !is_entry(analysis, address) ?
			       EVIDENCE_NONE :
			       EVIDENCE_AGAINST;
	claimed = find(&analysis->claimed, address);
	if (claimed)
		fits = has_rule_of(claimed, state);
	else
		fits = is_sealed(analysis, address) &&
		       frame_is_as_at_entry(state);
	return fits ? EVIDENCE_FOR : EVIDENCE_AGAINST;
}

static bool may_return_to(void *context, u64 address,
			  const struct frame_state *state)
{
	struct analysis *analysis = context;
	const struct span *claimed;

	if (is_free(analysis, address))
		return true;
	claimed = find(&analysis->claimed, address);
	return claimed && has_rule_of(claimed, state);
}

static void claim(struct analysis *analysis, const struct span *span)
{
	if (span->start < span->end)
		insert(&analysis->claimed, span);
	analysis->free_end = 0;
}

static void add_rules(struct analysis *analysis, bool prefer_fp)
{
	struct row_list list = { 0 };
	const struct flow_node *node;
	struct span span = { 0 };

	flow_sort(analysis->flow);
	vector_for_each(node, &analysis->flow->nodes) {
		struct frame_state state = flow_state_during(node);
		struct sfu_rule rule = frame_rule(&state, prefer_fp);

		if (node->address != list.start + list.size) {
			encoder_add(analysis->encoder, &list);
			row_list_reset(&list, node->address, 0);
		}
		row_list_add(&list, list.size, &rule);
		list.size += node->size;

		rule = frame_rule(&node->state, false);
		if (node->address != span.end ||
		    !sfu_rule_equal(&rule, &span.rule)) {
			claim(analysis, &span);
			span = (struct span){ node->address, 0, rule };
		}
		span.end = node->address + node->size;
	}
	claim(analysis, &span);
	encoder_add(analysis->encoder, &list);
	free(list.rows.items);
}

static void analyse(struct analysis *analysis, u64 entry,
		    struct frame_state state, bool guessing)
{
	const u64 *callee;

	if (!is_free(analysis, entry) ||
	    !flow_begin(analysis->flow, entry, &state, guessing))
		return;
	flow_complete(analysis->flow);
	/*
	 * Code that nothing points to may follow other conventions, such as
	 * callees that pop their arguments. A rule on fp holds there too.
	 */
	add_rules(analysis, guessing);
	vector_for_each(callee, &analysis->flow->callees)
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
	static const struct flow_bounds bounds = { is_free, is_entry, weigh,
						   may_return_to };
	struct analysis *analysis = allocate(sizeof(*analysis));

	analysis->image = image;
	analysis->encoder = encoder;
	sealed_index_build(&analysis->sealed, encoder);
	analysis->flow = flow_create(image, &bounds, analysis, MAX_DECODED);
	return analysis;
}

void analysis_exclude(struct analysis *analysis, u64 start, u64 end)
{
	claim(analysis, &(struct span){ start, end });
}

void analysis_add_entry(struct analysis *analysis, u64 entry)
{
	if (!entry || !is_free(analysis, entry) || is_entry(analysis, entry))
		return;
	insert(&analysis->entries, &(struct span){ entry, entry + 1 });
	vector_add(&analysis->waiting, entry);
}

void analysis_add_outermost(struct analysis *analysis, u64 entry)
{
	analyse(analysis, entry,
		(struct frame_state){ .arch = analysis->image->arch,
				      .outermost = true },
		false);
}

/* Tries as an entry point each address that no instruction falls through to. */
void analysis_search(struct analysis *analysis, u64 start, u64 end)
{
	struct insn_effect effect;
	const struct span *claimed;
	bool may_begin = true;
	u64 at = start;

	analyse_waiting(analysis);
	while (at < end && analysis->flow->decodes_left) {
		claimed = is_free(analysis, at) ? NULL :
						  find(&analysis->claimed, at);
		if (claimed) {
			at = claimed->end;
			may_begin = true;
			continue;
		}
		effect = flow_peek(analysis->flow, at);
		/* Zeros fill the space between sections. */
		if (may_begin && analysis->image->arch == SFU_X86_64 &&
		    image_matches(analysis->image, at, "", 1))
			effect = (struct insn_effect){ INSN_PADDING, 1 };
		/* Data: there is no telling where instructions begin after it. */
		if (effect.kind == INSN_UNKNOWN || !effect.size)
			effect.size = 16 - at % 16;
		else if (may_begin && effect.kind != INSN_PADDING &&
			 effect.kind != INSN_TRAP)
			analyse(analysis, at,
				frame_at_entry(analysis->image->arch), true);
		analyse_waiting(analysis);
		may_begin = effect.kind != INSN_NEXT &&
			    effect.kind != INSN_BRANCH;
		at += effect.size;
	}
}

void analysis_finish(struct analysis *analysis)
{
	analyse_waiting(analysis);
	flow_destroy(analysis->flow);
	sealed_index_release(&analysis->sealed);
	tdestroy(analysis->entries, free);
	tdestroy(analysis->claimed, free);
	free(analysis->waiting.items);
	free(analysis);
}
