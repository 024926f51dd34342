/* SPDX-License-Identifier: GPL-2.0-only */
/* Shared by the libFuzzer targets, which use assert() to report a finding. */
#ifndef _FUZZ_FUZZ_H
#define _FUZZ_FUZZ_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

/* Where the seeds' code lies; the second segment is not at its file offset. */
static const struct sfu_layout fuzz_layout = {
	.code = { { 0, 0, 1 << 20 }, { 0x4000000, 2 << 20, 1 << 16 } },
	.nr_code = 2,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#endif /* _FUZZ_FUZZ_H */
