// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fuzzes the decoder and the table builder. A lookup in the flat table must
 * equal a direct lookup in the SFrame.
 */
#include "fuzz.h"

#define MAX_CHECKED 64

static int allocations_left;

static void *allocate_or_fail(size_t size)
{
	return allocations_left-- ? allocate(size) : NULL;
}

static void no_pause(void)
{
}

static void compare(const struct sfu_sframe *sframe,
		    const struct sfu_table *table, u64 address)
{
	const struct sfu_segment *code =
		sfu_segment_at_address(fuzz_layout.code, fuzz_layout.nr_code,
				       address);
	struct sfu_rule flat, direct;

	if (!code)
		return;
	assert(!sfu_sframe_find(sframe, address, &direct));
	sfu_table_find(table, sframe->arch,
		       address - code->address + code->offset, &flat);
	flat.flags |= direct.flags & SFU_RULE_SIGNED_RA;
	assert(sfu_rule_equal(&flat, &direct));
}

static void compare_function(const struct sfu_sframe *sframe,
			     const struct sfu_table *table, u32 index)
{
	struct sfu_row_reader reader;
	struct sfu_function function;
	struct sfu_row row;

	assert(!sfu_sframe_function(sframe, index, &function));
	compare(sframe, table, function.start + function.size - 1);
	compare(sframe, table, function.start + function.size);
	reader = sfu_rows_of(sframe, &function);
	while (reader.index < MAX_CHECKED && sfu_row_next(&reader, &row))
		compare(sframe, table, function.start + row.start);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct sfu_allocator allocator = { allocate_or_fail, free,
						 no_pause };
	const struct sfu_source source = { data, size };
	struct sfu_table *table = NULL;
	struct sfu_sframe sframe;
	enum sfu_error error;
	u32 i;

	allocations_left = size % 64;
	error = sfu_sframe_open(&sframe, &source, 0);
	if (!error)
		error = sfu_table_build(&sframe, fuzz_layout.code,
					fuzz_layout.nr_code, &allocator,
					&table);
	assert(*sfu_error_text(error));
	for (i = 0; !error && i < sfu_min(sframe.nr_functions, MAX_CHECKED); i++)
		compare_function(&sframe, table, i);
	free(table);
	return 0;
}
