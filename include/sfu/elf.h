/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads an ELF file's program headers, which is all the module needs of it. */
#ifndef _SFU_ELF_H
#define _SFU_ELF_H

#include <sfu/sframe.h>

#define SFU_MAX_SEGMENTS 64
#define SFU_MAX_PROGRAM_HEADERS 1024

struct sfu_segment {
	u64 address, offset, size;
};

struct sfu_layout {
	/* Loadable segments, in order of file offset. */
	struct sfu_segment code[SFU_MAX_SEGMENTS];
	struct sfu_segment data[SFU_MAX_SEGMENTS];
	u32 nr_code, nr_data;
	/* PT_GNU_SFRAME; may be larger than .sframe. */
	struct sfu_segment sframe;
	bool has_sframe;
};

enum sfu_error sfu_layout_read(struct sfu_layout *layout,
			       const struct sfu_source *file,
			       enum sfu_arch arch);

/* Returns the segment that holds the byte at file offset @offset, if any. */
static inline const struct sfu_segment *
sfu_segment_at_offset(const struct sfu_segment *segments, u32 count, u64 offset)
{
	for (; count--; segments++)
		if (offset - segments->offset < segments->size)
			return segments;
	return NULL;
}

static inline const struct sfu_segment *sfu_segment_at_address(
	const struct sfu_segment *segments, u32 count, u64 address)
{
	for (; count--; segments++)
		if (address - segments->address < segments->size)
			return segments;
	return NULL;
}

#endif /* _SFU_ELF_H */
