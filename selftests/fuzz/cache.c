// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes sframed's reader of cache entries and of workers' results. */
#include <zlib.h>

#include "fuzz.h"
#include "sframed/entry.h"

static void check_within(const struct blob *entry, u64 address, u64 size)
{
	u64 offset = address - (uintptr_t)entry->data;

	assert(!size || (offset <= entry->size && size <= entry->size - offset));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const size_t checked_from = offsetof(struct entry_header_v1, key);
	struct blob entry = { memcpy(allocate(size), data, size), size };
	struct entry_header_v1 *header = (void *)entry.data;
	struct entry_key key = { .arch = 0 };
	struct sfu_answer answer = { .id = 0 };
	struct blob result = entry;
	u32 flags;

	/* Correct the checksum, or almost no input would get past it. */
	if (size >= sizeof(*header) && header->checksum) {
		key = header->key;
		header->checksum =
			crc32_z(0, data + checked_from, size - checked_from);
	}
	if (size >= sizeof(struct entry_header))
		entry_header_is_valid((void *)entry.data);
	/* What is no entry is taken as a worker's result. */
	entry_open_v1(&entry, &key, &result);
	if (result_parse(&result, &answer, &flags)) {
		check_within(&entry, answer.table.sframe,
			     answer.table.sframe_size);
		check_within(&entry, answer.table.segments,
			     answer.table.nr_segments *
				     sizeof(struct sfu_segment));
		assert(memchr(answer.reason, 0, sizeof(answer.reason)));
		assert(!strpbrk(answer.reason, "\n\033"));
	}
	free(entry.data);
	return 0;
}
