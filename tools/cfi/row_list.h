/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* One function's rows, as a source produces them and the encoder takes them. */
#ifndef _CFI_ROW_LIST_H
#define _CFI_ROW_LIST_H

#include "common/vector.h"

struct row_list {
	u64 start;
	u32 size;
	u8 repeat;
	bool signal, key_b;
	VECTOR(struct sfu_row) rows; /* in order; SFU_RULE_NONE leaves a hole */
};

static inline void row_list_reset(struct row_list *list, u64 start, u32 size)
{
	list->start = start;
	list->size = size;
	list->repeat = 0;
	list->signal = false;
	list->key_b = false;
	list->rows.count = 0;
}

/*
 * Starts a row, and returns its rule for the caller to fill in before
 * row_list_end_row(). Rows must be added in order. A row replaces an earlier
 * one at the same offset.
 */
static __always_inline struct sfu_rule *row_list_begin_row(struct row_list *list,
							   u32 start)
{
	size_t count = list->rows.count;

	if (count && list->rows.items[count - 1].start == start)
		list->rows.count = --count;
	vector_reserve(&list->rows, 1);
	list->rows.items[count].start = start;
	return &list->rows.items[count].rule;
}

static __always_inline void row_list_end_row(struct row_list *list)
{
	const struct sfu_row *row = &list->rows.items[list->rows.count];

	/*
	 * Keep the row only if its rule differs from the one before. Comparing
	 * these two fields first is faster, and decides most cases.
	 */
	if (!list->rows.count ||
	    row->rule.cfa.offset != row[-1].rule.cfa.offset ||
	    row->rule.saved != row[-1].rule.saved ||
	    !sfu_rule_equal(&row->rule, &row[-1].rule))
		list->rows.count++;
}

static __always_inline void row_list_add(struct row_list *list, u32 start,
					 const struct sfu_rule *rule)
{
	*row_list_begin_row(list, start) = *rule;
	row_list_end_row(list);
}

static inline u32 row_list_row_end(const struct row_list *list, size_t index)
{
	return index + 1 < list->rows.count ?
		       list->rows.items[index + 1].start :
		       list->size;
}

/* Gives @rule to the offsets from @start up to @end. */
void row_list_replace(struct row_list *list, u32 start, u32 end,
		      const struct sfu_rule *rule);
/* Makes a row start at @start, which must be in @list, and returns its index. */
size_t row_list_split(struct row_list *list, u32 start);

#endif /* _CFI_ROW_LIST_H */
