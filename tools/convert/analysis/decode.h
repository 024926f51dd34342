/* SPDX-License-Identifier: GPL-2.0-only */
/* Decodes one instruction: where it goes next, and what it does to the frame. */
#ifndef _ANALYSIS_DECODE_H
#define _ANALYSIS_DECODE_H

#include "elf/image.h"
#include "frame.h"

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
	struct value destination; /* of a return or a computed jump */
	bool clears_fp;
	/* A branch on whether the last comparison found its operands equal. */
	bool if_equal, if_unequal;
};

struct insn_effect decode_insn(struct image *image, u64 address,
			       struct frame_state *state);
/* For callers that do not follow the frame. */
struct insn_effect peek_insn(struct image *image, u64 address);

/* For the two decoders. */
struct insn_effect decode_insn_x86(const u8 *code, u32 size, u64 address,
				   struct frame_state *state);
struct insn_effect decode_insn_arm64(u32 word, u64 address,
				     struct frame_state *state);

#endif /* _ANALYSIS_DECODE_H */
