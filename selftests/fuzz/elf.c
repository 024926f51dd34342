// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the module's reader of program headers. */
#include "fuzz.h"

static void check(const struct sfu_segment *segments, u32 count)
{
	u32 i;

	assert(count <= SFU_MAX_SEGMENTS);
	for (i = 1; i < count; i++)
		assert(segments[i].offset >= segments[i - 1].offset);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct sfu_source source = { data, size };
	struct sfu_layout layout;
	enum sfu_arch arch;

	for (arch = SFU_ARM64; arch <= SFU_X86_64; arch++) {
		if (sfu_layout_read(&layout, &source, arch))
			continue;
		check(layout.code, layout.nr_code);
		check(layout.data, layout.nr_data);
	}
	return 0;
}
