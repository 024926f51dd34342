/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes one instruction: where it goes next, and what it does to the frame. */
#ifndef _ANALYSIS_DECODE_H
#define _ANALYSIS_DECODE_H

#include "elf/image.h"

/* Distances below the CFA. */
#define FLOW_UNKNOWN_DISTANCE INT32_MIN
#define FLOW_UNSAVED 0 /* as a slot: still in its register */
#define FLOW_CLOBBERED (-1) /* as a slot: overwritten without being saved */

enum flow_slot { FLOW_RA, FLOW_FP, FLOW_RBX, FLOW_NR_SLOTS };

struct flow_state {
	s32 sp, fp;
	s32 slots[FLOW_NR_SLOTS];
	s32 outermost;
};

struct flow_effect {
	enum {
		FLOW_UNKNOWN,
		FLOW_NEXT,
		FLOW_PADDING,
		FLOW_CALL,
		FLOW_BRANCH,
		FLOW_JUMP,
		FLOW_RETURN,
		FLOW_COMPUTED_JUMP,
		FLOW_TRAP,
	} kind;
	u32 size;
	u64 target; /* or 0 */
};

struct flow_state flow_entry_state(enum sfu_arch arch);
struct flow_effect flow_step(struct image *image, u64 address,
			     struct flow_state *state);

/* For the two decoders. */
struct flow_effect flow_step_x86(const u8 *code, u32 size, u64 address,
				 struct flow_state *state);
struct flow_effect flow_step_arm64(u32 word, u64 address,
				   struct flow_state *state);

static inline s32 flow_plus(s32 distance, s64 bytes)
{
	s64 sum = distance + bytes;

	return distance == FLOW_UNKNOWN_DISTANCE || sum != (s32)sum ?
		       FLOW_UNKNOWN_DISTANCE :
		       sum;
}

static inline void flow_save(struct flow_state *state, enum flow_slot slot,
			     s32 distance)
{
	if (state->slots[slot] == FLOW_UNSAVED && distance > 0)
		state->slots[slot] = distance;
}

static inline void flow_overwrite(struct flow_state *state, enum flow_slot slot)
{
	if (state->slots[slot] == FLOW_UNSAVED)
		state->slots[slot] = FLOW_CLOBBERED;
	if (slot == FLOW_FP)
		state->fp = FLOW_UNKNOWN_DISTANCE;
}

static inline void flow_load(struct flow_state *state, enum flow_slot slot,
			     s32 distance)
{
	flow_overwrite(state, slot);
	if (distance > 0 && state->slots[slot] == distance)
		state->slots[slot] = FLOW_UNSAVED;
}

/* Clearing a frame pointer that is not saved is how the ABIs mark the root. */
static inline void flow_clear_fp(struct flow_state *state)
{
	state->outermost |= state->slots[FLOW_FP] == FLOW_UNSAVED;
	flow_overwrite(state, FLOW_FP);
}

#endif /* _ANALYSIS_DECODE_H */
