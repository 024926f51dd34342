/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes one instruction: where it goes next, and what it does to the frame. */
#ifndef _ANALYSIS_DECODE_H
#define _ANALYSIS_DECODE_H

#include "elf/image.h"

/* A position on the stack is given as its distance below the CFA, in bytes. */
#define UNKNOWN_DISTANCE INT32_MIN
#define SLOT_UNSAVED 0 /* the value is still in its register */
#define SLOT_CLOBBERED (-1) /* the register was overwritten unsaved */

enum frame_slot { SLOT_RA, SLOT_FP, SLOT_RBX, NR_SLOTS };

/* Where sp and fp point, and where the caller's registers are saved. */
struct frame_state {
	s32 sp, fp;
	s32 slots[NR_SLOTS];
	s32 outermost;
};

struct insn_effect {
	enum {
		INSN_UNKNOWN,
		INSN_NEXT,
		INSN_PADDING,
		INSN_CALL,
		INSN_BRANCH,
		INSN_JUMP,
		INSN_RETURN,
		INSN_COMPUTED_JUMP,
		INSN_TRAP,
	} kind;
	u32 size;
	u64 target; /* of a direct call or jump, or 0 */
};

struct frame_state frame_at_entry(enum sfu_arch arch);
struct insn_effect decode_insn(struct image *image, u64 address,
			       struct frame_state *state);

/* For the two decoders. */
struct insn_effect decode_insn_x86(const u8 *code, u32 size, u64 address,
				   struct frame_state *state);
struct insn_effect decode_insn_arm64(u32 word, u64 address,
				     struct frame_state *state);

static inline s32 distance_add(s32 distance, s64 bytes)
{
	s64 sum = distance + bytes;

	return distance == UNKNOWN_DISTANCE || sum != (s32)sum ?
		       UNKNOWN_DISTANCE :
		       sum;
}

static inline void frame_save(struct frame_state *state, enum frame_slot slot,
			      s32 distance)
{
	if (state->slots[slot] == SLOT_UNSAVED && distance > 0)
		state->slots[slot] = distance;
}

static inline void frame_overwrite(struct frame_state *state,
				   enum frame_slot slot)
{
	if (state->slots[slot] == SLOT_UNSAVED)
		state->slots[slot] = SLOT_CLOBBERED;
	if (slot == SLOT_FP)
		state->fp = UNKNOWN_DISTANCE;
}

static inline void frame_restore(struct frame_state *state,
				 enum frame_slot slot, s32 distance)
{
	frame_overwrite(state, slot);
	if (distance > 0 && state->slots[slot] == distance)
		state->slots[slot] = SLOT_UNSAVED;
}

/* The ABIs mark the outermost frame by clearing fp without saving it. */
static inline void frame_clear_fp(struct frame_state *state)
{
	state->outermost |= state->slots[SLOT_FP] == SLOT_UNSAVED;
	frame_overwrite(state, SLOT_FP);
}

#endif /* _ANALYSIS_DECODE_H */
