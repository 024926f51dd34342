/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The flat table is the form in which the module keeps a file's rules. It is
 * validated once, when it is built, so a lookup needs no checks and can run in
 * any context. It is keyed by file offset, so it serves every mapping of its
 * file.
 *
 * Code is divided into blocks of 128 bytes. A row consists of its offset in its
 * block (one byte) and the index of its compact rule (as few bits as the table
 * needs), and applies up to the next row. The number of a block's first row is
 * the sum of two index entries: a 32-bit one for its group of blocks, and a
 * 16-bit one for the block itself.
 */
#ifndef _SFU_TABLE_H
#define _SFU_TABLE_H

#include <sfu/elf.h>

#define SFU_BLOCK_SHIFT 7
#define SFU_GROUP_SHIFT 8 /* so that a group has under 65,536 rows */

#define SFU_MAX_TABLE_ROWS (64u << 20)
#define SFU_MAX_TABLE_SPAN (3ull << 30)
#define SFU_MAX_TABLE_RULES U16_MAX

enum sfu_compact_kind {
	SFU_COMPACT_SP, /* CFA = sp + cfa, which is above 0; RA is saved */
	SFU_COMPACT_FP, /* CFA = fp + cfa; RA is saved */
	SFU_COMPACT_LEAF, /* CFA = sp + cfa; RA is in the link register */
	SFU_COMPACT_OUTERMOST,
	SFU_COMPACT_NONE,
	SFU_COMPACT_FULL, /* cfa is an index into table->full_rules */
};

/* Nearly every rule fits this form, in which ra is always -8 on x86-64. */
struct sfu_compact_rule {
	u16 cfa;
	s16 ra, fp; /* offsets from the CFA; an fp of 0 means unchanged */
	u8 kind;
	u8 range; /* only in the rule cache */
};

/* One allocation, with the arrays after the header. */
struct sfu_table {
	u64 base; /* file offset of the first block */
	u64 span;
	const u32 *groups;
	const u16 *blocks;
	const u8 *row_offsets;
	/*
	 * Indexes into compact_rules, bit-packed, and padded for an eight-byte
	 * read.
	 */
	const u8 *row_rules;
	const struct sfu_compact_rule *compact_rules;
	u32 index_bits, index_mask;
	const u64 *saved; /* of each compact rule; only the slow path needs it */
	const struct sfu_rule *full_rules;
	u64 bytes;
	u64 code_bytes, covered; /* bytes of code: in all, and with a rule */
	u32 nr_rows, nr_compact;
	struct sfu_runtime runtime;
	struct sfu_name_descriptor names;
};

/* @allocate returns zeroed memory. @pause is called now and then, if set. */
struct sfu_allocator {
	void *(*allocate)(size_t size);
	void (*release)(void *memory);
	void (*pause)(void);
	u64 limit; /* of one allocation; 0 if there is none */
};

/*
 * Validates all of @sframe, whose bytes must not change meanwhile. @code lists
 * the file's executable segments in order of offset. May sleep if the allocator
 * does. The caller releases the table.
 */
enum sfu_error sfu_table_build(const struct sfu_sframe *sframe,
			       const struct sfu_segment *code, u32 nr_code,
			       const struct sfu_allocator *allocator,
			       struct sfu_table **table);

/* @offset counts from table->base, and must be less than table->span. */
static __always_inline const struct sfu_compact_rule *
sfu_table_lookup(const struct sfu_table *table, u64 offset)
{
	const u64 ones = 0x0101010101010101ull, tops = ones << 7;
	const u64 wanted = (u8)(offset | 0x80) * ones;
	u64 block = offset >> SFU_BLOCK_SHIFT;
	u64 row = table->groups[block >> SFU_GROUP_SHIFT];
	u64 end, bit, later;

	/* Each group has one more entry, to say where its last block ends. */
	block += block >> SFU_GROUP_SHIFT;
	end = row + table->blocks[block + 1];
	row += table->blocks[block];
	/* Eight rows at a time: one that starts later takes its byte's top bit. */
	for (;;) {
		later = ~(wanted - sfu_le64(table->row_offsets + row)) & tops;
		if (likely(later || end - row <= 8))
			break;
		row += 8;
	}
	row = sfu_min(end, row + (later ? __builtin_ctzll(later) / 8 : 8));
	/* Row 0 is a dummy without a rule, before the first block. */
	bit = (row - 1) * table->index_bits;
	return &table->compact_rules[sfu_le32(table->row_rules + bit / 8) >>
					     bit % 8 &
				     table->index_mask];
}

void sfu_table_find(const struct sfu_table *table, enum sfu_arch arch,
		    u64 file_offset, struct sfu_rule *rule);

#endif /* _SFU_TABLE_H */
