// SPDX-License-Identifier: GPL-2.0-only
/* Counts the epilogues that drop a frame and then the caller's arguments too. */
#include <string.h>

#include "runtime_code.h"

/* Fewer could be chance, or a little assembly among ordinary functions. */
#define MIN_EPILOGUES 8
#define EPILOGUE_SIZE 16

/* mov %rbp, %rsp (in either encoding) or leave; pop %rbp; ret $n */
static bool is_x86_epilogue(const u8 *code)
{
	return code[4] == 0xc2 && code[5] && !(code[5] % 8) && !code[6] &&
	       (code[3] == 0xc9 || !memcmp(code, "\x48\x8b\xe5\x5d", 4) ||
		!memcmp(code, "\x48\x89\xec\x5d", 4));
}

/* mov sp, x29; ldp x29, x30, [sp], #16; add sp, sp, #n; ret */
static bool is_arm64_epilogue(const u8 *code)
{
	return sfu_le32(code) == 0x910003bf &&
	       sfu_le32(code + 4) == 0xa8c17bfd &&
	       (sfu_le32(code + 8) & 0xffc003ff) == 0x910003ff &&
	       sfu_le32(code + 12) == 0xd65f03c0;
}

bool is_runtime_code(struct image *image, u64 start, u64 end)
{
	bool is_x86 = image->arch == SFU_X86_64;
	u32 step = is_x86 ? 1 : 4, found = 0, i;
	u64 at;

	if (end - start < MIN_EPILOGUES * EPILOGUE_SIZE)
		return false;
	for (at = start; at < end && found < MIN_EPILOGUES; at += i) {
		u32 size = sfu_min(end - at, IMAGE_WINDOW);
		const u8 *code = image_peek(image, at, &size);

		if (!code || size < EPILOGUE_SIZE)
			break;
		for (i = 0; i + EPILOGUE_SIZE <= size; i += step)
			found += is_x86 ? is_x86_epilogue(code + i) :
					  is_arm64_epilogue(code + i);
	}
	return found >= MIN_EPILOGUES;
}
