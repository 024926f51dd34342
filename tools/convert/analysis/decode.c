// SPDX-License-Identifier: GPL-2.0-only
/* Passes an instruction to the decoder for its architecture. */
#include "decode.h"

#define MAX_INSTRUCTION_SIZE 15

struct insn_effect decode_insn(struct image *image, u64 address,
			       struct frame_state *state)
{
	struct insn_effect effect = { INSN_UNKNOWN };
	u32 size = MAX_INSTRUCTION_SIZE;
	const u8 *code = image_peek(image, address, &size);
	struct value sp = frame_sp(state);

	state->compared = 0;
	if (code && image->arch == SFU_X86_64)
		effect = decode_insn_x86(code, size, address, state);
	else if (code && size >= 4 && !(address % 4))
		effect = decode_insn_arm64(sfu_le32(code), address, state);
	if (!value_equal(sp, frame_sp(state)))
		frame_sp_changed(state, sp, address);
	if (effect.kind == INSN_CALL)
		frame_call(state);
	if (effect.kind == INSN_COMPUTED_JUMP &&
	    frame_returns(state, effect.destination))
		effect.kind = INSN_RETURN;
	return effect;
}

struct insn_effect peek_insn(struct image *image, u64 address)
{
	struct frame_state unused = { .arch = image->arch, .outermost = true };

	return decode_insn(image, address, &unused);
}
