// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <stdlib.h>
#include <string.h>

#include "row_list.h"

void row_list_replace(struct row_list *list, u32 start, u32 end,
		      const struct sfu_rule *rule)
{
	struct row_list old = *list;
	size_t i;

	list->rows = (typeof(list->rows)){ NULL };
	for (i = 0; i < old.rows.count && old.rows.items[i].start < start; i++)
		row_list_add(list, old.rows.items[i].start,
			     &old.rows.items[i].rule);
	if (start < sfu_min(end, list->size))
		row_list_add(list, start, rule);
	for (i = 0; i < old.rows.count; i++)
		if (row_list_row_end(&old, i) > sfu_max(start, end))
			row_list_add(list,
				     sfu_max(old.rows.items[i].start,
					     sfu_max(start, end)),
				     &old.rows.items[i].rule);
	free(old.rows.items);
}

size_t row_list_split(struct row_list *list, u32 start)
{
	size_t index = list->rows.count - 1;
	struct sfu_row *row;

	while (index && list->rows.items[index].start > start)
		index--;
	if (list->rows.items[index].start >= start)
		return index;
	vector_reserve(&list->rows, 1);
	row = list->rows.items + index;
	memmove(row + 1, row, (list->rows.count++ - index) * sizeof(*row));
	row[1].start = start;
	return index + 1;
}
