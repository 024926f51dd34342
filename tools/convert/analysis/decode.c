// SPDX-License-Identifier: GPL-2.0-only
/* Passes an instruction to the decoder for its architecture. */
#include "decode.h"

#define MAX_INSTRUCTION_SIZE 15

struct flow_state flow_entry_state(enum sfu_arch arch)
{
	return (struct flow_state){ .sp = sfu_call_push(arch),
				    .fp = FLOW_UNKNOWN_DISTANCE,
				    .slots[FLOW_RA] = sfu_call_push(arch) };
}

struct flow_effect flow_step(struct image *image, u64 address,
			     struct flow_state *state)
{
	struct flow_effect effect = { FLOW_UNKNOWN, 0, 0 };
	u32 size = MAX_INSTRUCTION_SIZE;
	const u8 *code = image_peek(image, address, &size);

	if (code && image->arch == SFU_X86_64)
		effect = flow_step_x86(code, size, address, state);
	else if (code && size >= 4 && !(address % 4))
		effect = flow_step_arm64(sfu_le32(code), address, state);
	if (state->outermost)
		*state = (struct flow_state){ .outermost = true };
	return effect;
}
