/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A function's rows on their way from some source to the encoder. */
#ifndef _CFI_ROW_LIST_H
#define _CFI_ROW_LIST_H

#include "common/vector.h"

struct draft {
	u64 start;
	u32 size;
	u8 repeat;
	bool signal, key_b;
	VECTOR(struct sfu_row) rows; /* in order; SFU_RULE_NONE leaves a hole */
};

static inline void draft_reset(struct draft *draft, u64 start, u32 size)
{
	draft->start = start;
	draft->size = size;
	draft->repeat = 0;
	draft->signal = false;
	draft->key_b = false;
	draft->rows.count = 0;
}

/*
 * Rows come in order. A later one overrides one at the same offset. Returns the
 * rule to be filled in, before draft_end_row().
 */
static __always_inline struct sfu_rule *draft_begin_row(struct draft *draft,
							u32 start)
{
	size_t count = draft->rows.count;

	if (count && draft->rows.items[count - 1].start == start)
		draft->rows.count = --count;
	vector_reserve(&draft->rows, 1);
	draft->rows.items[count].start = start;
	return &draft->rows.items[count].rule;
}

static __always_inline void draft_end_row(struct draft *draft)
{
	const struct sfu_row *row = &draft->rows.items[draft->rows.count];

	/* The offset settles it for most, without waiting for the other stores. */
	if (!draft->rows.count ||
	    row->rule.cfa.offset != row[-1].rule.cfa.offset ||
	    !sfu_rule_equal(&row->rule, &row[-1].rule))
		draft->rows.count++;
}

static __always_inline void draft_add(struct draft *draft, u32 start,
				      const struct sfu_rule *rule)
{
	*draft_begin_row(draft, start) = *rule;
	draft_end_row(draft);
}

static inline u32 draft_row_end(const struct draft *draft, size_t index)
{
	return index + 1 < draft->rows.count ?
		       draft->rows.items[index + 1].start :
		       draft->size;
}

#endif /* _CFI_ROW_LIST_H */
