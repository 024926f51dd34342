// SPDX-License-Identifier: GPL-2.0-only
/* Passes an instruction to the decoder for its architecture. */
#include "decode.h"

#define MAX_INSTRUCTION_SIZE 15

struct frame_state frame_at_entry(enum sfu_arch arch)
{
	return (struct frame_state){ .sp = sfu_call_push(arch),
				     .fp = UNKNOWN_DISTANCE,
				     .slots[SLOT_RA] = sfu_call_push(arch) };
}

struct insn_effect decode_insn(struct image *image, u64 address,
			       struct frame_state *state)
{
	struct insn_effect effect = { INSN_UNKNOWN, 0, 0 };
	u32 size = MAX_INSTRUCTION_SIZE;
	const u8 *code = image_peek(image, address, &size);

	if (code && image->arch == SFU_X86_64)
		effect = decode_insn_x86(code, size, address, state);
	else if (code && size >= 4 && !(address % 4))
		effect = decode_insn_arm64(sfu_le32(code), address, state);
	if (state->outermost)
		*state = (struct frame_state){ .outermost = true };
	return effect;
}
