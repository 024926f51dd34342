// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "draft.h"

size_t draft_split(struct draft *draft, u32 start)
{
	size_t index = draft->rows.count - 1;
	struct sfu_row *row;

	while (index && draft->rows.items[index].start > start)
		index--;
	if (draft->rows.items[index].start >= start)
		return index;
	vector_reserve(&draft->rows, 1);
	row = draft->rows.items + index;
	memmove(row + 1, row, (draft->rows.count++ - index) * sizeof(*row));
	row[1].start = start;
	return index + 1;
}
