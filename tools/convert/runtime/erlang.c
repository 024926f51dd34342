// SPDX-License-Identifier: GPL-2.0-only
/* Finds where an Erlang scheduler calls the generated code. */
#include <stdlib.h>

#include "description.h"

#define KNOWN_RELEASE 27
/* From the x registers to the end of the scheduler's block of registers. */
#define BLOCK_SIZE 16464
#define ARM64_BLOCK_REGISTER 19

static bool calls(enum sfu_arch arch, const u8 *code, u64 address, u64 callee)
{
	u32 word = sfu_le32(code);

	if (arch == SFU_X86_64)
		return *code == 0xe8 &&
		       address + 5 + (s32)sfu_le32(code + 1) == callee;
	return word >> 26 == 0x25 &&
	       address + ((s32)(word << 6) >> 4) == callee;
}

/* Returns the address after the only call of @callee, or 0. */
static u64 find_return_address(struct image *image, u64 callee)
{
	const struct sfu_segment *text = &image->layout.code[0];
	bool is_x86 = image->arch == SFU_X86_64;
	u64 at, found = 0, count = 0;
	struct blob code;

	if (!image_read_blob(image, text->offset, text->size, &code))
		return 0;
	for (at = 0; at + 8 <= code.size; at += is_x86 ? 1 : 4) {
		if (calls(image->arch, code.data + at, text->address + at,
			  callee)) {
			found = text->address + at + (is_x86 ? 5 : 4);
			count++;
		}
	}
	free(code.data);
	return count == 1 ? found : 0;
}

static int find_release(struct image *image)
{
	u32 size = 2;
	const u8 *digits = image_peek(image,
				      image_export(image, "etp_otp_release"),
				      &size);

	return digits && size == 2 ? atoi((char[]){ digits[0], digits[1], 0 }) :
				     0;
}

bool describe_erlang(struct image *image, u64 symbol,
		     struct description *description)
{
	u64 callee = image_export(image, "process_main");
	u64 ra = callee ? find_return_address(image, callee) : 0;
	u64 frame_layout = image_export(image, "erts_frame_layout");
	bool is_x86 = image->arch == SFU_X86_64;
	int release = find_release(image);

	if (release != KNOWN_RELEASE || !ra)
		return fail(&description->refusal,
			    "Erlang/OTP %d is not supported: %s", release,
			    ra ? "only 27 is" :
				 "no single call of process_main");
	description->runtime.erlang = (struct sfu_erlang){
		.return_address = described_address(image, ra),
		.frame_layout = is_x86 && frame_layout ?
					described_address(image, frame_layout) :
					0,
		.base_register = is_x86 ? SFU_X86_RBX : ARM64_BLOCK_REGISTER,
		.distance = BLOCK_SIZE + (is_x86 ? 0 : 64),
	};
	return true;
}
