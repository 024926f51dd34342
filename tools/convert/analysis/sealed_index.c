// SPDX-License-Identifier: GPL-2.0-only
/* Narrows a search down to the few functions of one block of addresses. */
#include <stdlib.h>

#include "sealed_index.h"

#define MAX_SCAN 16

static u64 end_of(const struct encoder_entry *entry)
{
	return entry->start + entry->size;
}

void sealed_index_build(struct sealed_index *index,
			const struct encoder *encoder)
{
	const struct encoder_entry *entries = encoder->index.items;
	size_t count = encoder->nr_sealed, next = 0;
	u64 span, block;

	*index = (struct sealed_index){ encoder };
	if (!count)
		return;
	index->start = entries[0].start;
	span = entries[count - 1].start - index->start;
	while (index->block_bits < 63 && span >> index->block_bits > count / 4)
		index->block_bits++;
	index->nr_blocks = span >> index->block_bits;
	index->first = allocate((index->nr_blocks + 1) * sizeof(*index->first));
	for (block = 0; block < index->nr_blocks; block++) {
		while (next + 1 < count &&
		       end_of(&entries[next]) <=
			       index->start + (block << index->block_bits))
			next++;
		index->first[block] = next;
	}
}

void sealed_index_release(struct sealed_index *index)
{
	free(index->first);
}

const struct encoder_entry *sealed_index_search(const struct sealed_index *index,
						u64 address)
{
	const struct encoder *encoder = index->encoder;
	u64 block = (address - index->start) >> index->block_bits;
	size_t i, end;

	if (address < index->start || block >= index->nr_blocks)
		return encoder_search(encoder, address);
	end = sfu_min((size_t)index->first[block] + MAX_SCAN,
		      encoder->nr_sealed);
	for (i = index->first[block]; i < end; i++)
		if (end_of(&encoder->index.items[i]) > address)
			return &encoder->index.items[i];
	return encoder_search(encoder, address);
}
