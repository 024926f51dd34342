// SPDX-License-Identifier: GPL-2.0-only
/* Builds and validates cache entries. */
#include <string.h>
#include <zlib.h>

#include "entry.h"

static u32 checksum_of(const struct blob *entry)
{
	size_t skipped = offsetof(struct entry_header, key);

	return crc32_z(0, entry->data + skipped, entry->size - skipped);
}

struct blob entry_make(const struct entry_key *key, u32 flags,
		       const struct sfu_layout *layout,
		       const struct blob *table, const char *reason)
{
	u32 nr_segments = table ? layout->nr_code : 0;
	size_t segments_size = nr_segments * sizeof(struct sfu_segment);
	struct blob entry = { .size = sizeof(struct entry_header) +
				      segments_size +
				      (table ? table->size : 0) };
	struct entry_header *header = allocate(entry.size);

	entry.data = (u8 *)header;
	memcpy(header->magic, ENTRY_MAGIC, sizeof(header->magic));
	header->version = ENTRY_VERSION;
	header->key = *key;
	header->flags = flags;
	header->nr_segments = nr_segments;
	if (table)
		memcpy(mempcpy(header + 1, layout->code, segments_size),
		       table->data, table->size);
	else
		memcpy(header->reason, reason,
		       strnlen(reason, sizeof(header->reason) - 1));
	header->checksum = checksum_of(&entry);
	return entry;
}

bool entry_parse(const struct blob *entry, const struct entry_key *key,
		 struct sfu_answer *answer, u32 *flags)
{
	const struct entry_header *header = (void *)entry->data;
	struct blob table;
	size_t table_at, i;

	if (entry->size < sizeof(*header) ||
	    memcmp(header->magic, ENTRY_MAGIC, sizeof(header->magic)) ||
	    header->version != ENTRY_VERSION ||
	    memcmp(&header->key, key, sizeof(*key)) ||
	    header->nr_segments > SFU_MAX_SEGMENTS)
		return false;
	table_at = sizeof(*header) +
		   header->nr_segments * sizeof(struct sfu_segment);
	if (table_at > entry->size || header->checksum != checksum_of(entry))
		return false;

	table = (struct blob){ entry->data + table_at, entry->size - table_at };
	*answer = (struct sfu_answer){ .id = answer->id };
	if (table.size)
		answer->table = control_table(&table, (void *)(header + 1),
					      header->nr_segments);
	for (i = 0; i < sizeof(header->reason) - 1 && header->reason[i]; i++)
		answer->reason[i] = header->reason[i] >= ' ' &&
						    header->reason[i] <= '~' ?
					    header->reason[i] :
					    '?';
	*flags = header->flags;
	return true;
}
