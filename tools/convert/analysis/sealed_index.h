/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds sealed functions faster than encoder_search(). A large library has
 * tens of thousands of symbols to look up, in no order.
 */
#ifndef _ANALYSIS_SEALED_INDEX_H
#define _ANALYSIS_SEALED_INDEX_H

#include "sframe/encoder.h"

struct sealed_index {
	const struct encoder *encoder;
	/* The code is split into equal blocks, from the first function on. */
	u64 start;
	u32 block_bits, nr_blocks;
	u32 *first; /* for each block, the first function that ends in or after it */
};

/* Valid until the encoder is sealed again. */
void sealed_index_build(struct sealed_index *index,
			const struct encoder *encoder);
void sealed_index_release(struct sealed_index *index);
/* The first sealed function that ends above @address, or NULL. */
const struct encoder_entry *sealed_index_search(const struct sealed_index *index,
						u64 address);

#endif /* _ANALYSIS_SEALED_INDEX_H */
