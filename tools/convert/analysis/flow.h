/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows the paths of one function, and finds the frame's state at each
 * instruction. The paths must agree, and return with the stack as they found it.
 *
 * A path may start at a guess. It is then kept only if the code confirms it: by
 * returning, by joining known code in the same state, or by building a frame and
 * making a call.
 */
#ifndef _ANALYSIS_FLOW_H
#define _ANALYSIS_FLOW_H

#include "decode.h"
#include "noreturn.h"

#define FLOW_MAX_NODES 65536

enum evidence { EVIDENCE_AGAINST, EVIDENCE_NONE, EVIDENCE_FOR };

/* What the flow's user knows about the code around the function. */
struct flow_bounds {
	/* May the instruction at @address belong to the function? */
	bool (*contains)(void *context, u64 address);
	/* Is another function known to begin at @address? */
	bool (*is_entry)(void *context, u64 address);
	/* What does it say about a guess that it reaches @address in @state? */
	enum evidence (*weigh)(void *context, u64 address,
			       const struct frame_state *state);
	/* False if the call that ends at @address cannot return there. */
	bool (*may_return_to)(void *context, u64 address,
			      const struct frame_state *state);
};

/* One instruction. */
struct flow_node {
	u64 address;
	u32 bucket; /* in the hash table */
	u8 size;
	bool is_call, is_queued;
	struct frame_state state; /* before the instruction */
};

struct flow {
	struct image *image;
	const struct flow_bounds *bounds;
	void *context;
	u32 decodes_left; /* for the whole file */
	struct noreturn_finder noreturn;
	bool skips_callees; /* saves the work of finding if they ever return */

	/* The function so far. */
	VECTOR(struct flow_node) nodes;
	u32 buckets[2 * FLOW_MAX_NODES]; /* hash table of node index + 1 */
	VECTOR(u64) callees;
	/* Addresses after calls that may not return. */
	VECTOR(struct flow_node) return_sites;
	struct frame_state switch_state;
	bool has_switch;
	u16 not_restored; /* a bit for each caller's value that a return lacks */
	bool fp_is_scratch; /* clearing it does not mark the outermost frame */

	/* The last path that was followed. */
	VECTOR(u32) changed;
	size_t nr_known; /* nodes that predate it */
	bool guessing, confirmed, cleared_fp;
	bool returns, tail_calls, loses_frame;
	bool trusts_callee; /* to leave a scratch register alone */
};

struct flow *flow_create(struct image *image, const struct flow_bounds *bounds,
			 void *context, u32 max_decodes);
void flow_destroy(struct flow *flow);

/* Decodes without following, but counts against the limit on work. */
struct insn_effect flow_peek(struct flow *flow, u64 address);

/* Forgets the last function, and follows the one at @entry. */
bool flow_begin(struct flow *flow, u64 entry, const struct frame_state *state,
		bool guessing);
/* Adds the code that @address leads to, if it confirms the guess of @state. */
bool flow_guess(struct flow *flow, u64 address, const struct frame_state *state);
/* Guesses that each hole between known instructions is entered in @state. */
void flow_guess_holes(struct flow *flow, const struct frame_state *state);
/* Guesses at the code after doubtful calls, and at the cases of a switch. */
void flow_complete(struct flow *flow);
/* Puts the nodes in order of address. Nothing can be added after that. */
void flow_sort(struct flow *flow);

/* What holds for as long as @node runs. For a call, that includes its callee. */
struct frame_state flow_state_during(const struct flow_node *node);

#endif /* _ANALYSIS_FLOW_H */
