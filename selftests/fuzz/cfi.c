// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the CFI interpreter. The module must accept whatever it produces. */
#include "cfi/cfi.h"
#include "fuzz.h"
#include "sframe/encoder.h"

static void take(void *encoder, struct row_list *list)
{
	u64 end = fuzz_layout.code[0].size;

	if (list->start < end && list->size <= end - list->start)
		encoder_add(encoder, list);
}

/* The first byte chooses the architecture, the kind of section and of output. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct encoder encoder = { .arch = SFU_X86_64 };
	struct cfi_source source = { .address = 1 << 19,
				     .found = take,
				     .context = &encoder };
	struct sfu_table *table = NULL;
	struct blob bytes;

	if (!size)
		return 0;
	encoder.arch = data[0] & 1 ? SFU_ARM64 : SFU_X86_64;
	encoder.strict = data[0] & 4;
	source.arch = encoder.arch;
	source.is_debug_frame = data[0] & 2;
	source.bytes = (struct blob){ (u8 *)data + 1, size - 1 };
	cfi_read(&source);
	encoder_seal(&encoder);
	encoder_finish(&encoder);
	bytes = encoder_blob(&encoder);
	assert(!encoder.index.count ||
	       !build_table(&bytes, 0, encoder.arch, &fuzz_layout, &table));
	free(table);
	free(bytes.data);
	encoder_release(&encoder);
	return 0;
}
