// SPDX-License-Identifier: GPL-2.0-only
/* Validates workers' results and cache entries. */
#include <string.h>
#include <zlib.h>

#include "entry.h"

#define ENTRY_VERSION 2

bool result_parse(const struct blob *result, struct sfu_answer *answer,
		  u32 *flags)
{
	const struct result_header *header = (void *)result->data;
	struct blob table;
	size_t table_at, i;

	if (result->size < sizeof(*header) ||
	    header->nr_segments > SFU_MAX_SEGMENTS)
		return false;
	table_at = sizeof(*header) +
		   header->nr_segments * sizeof(struct sfu_segment);
	if (table_at > result->size)
		return false;

	table = (struct blob){ result->data + table_at,
			       result->size - table_at };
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

static u32 header_checksum(const struct entry_header *header)
{
	size_t skipped = offsetof(struct entry_header, key);

	return crc32_z(0, (const u8 *)header + skipped,
		       sizeof(*header) - skipped);
}

void entry_header_seal(struct entry_header *header)
{
	memcpy(header->magic, ENTRY_MAGIC, sizeof(header->magic));
	header->version = ENTRY_VERSION;
	header->checksum = header_checksum(header);
}

bool entry_header_is_valid(const struct entry_header *header)
{
	return !memcmp(header->magic, ENTRY_MAGIC, sizeof(header->magic)) &&
	       header->version == ENTRY_VERSION &&
	       header->checksum == header_checksum(header) &&
	       header->result_size <= ENTRY_MAX_SIZE;
}

bool entry_open_v1(const struct blob *entry, const struct entry_key *key,
		   struct blob *result)
{
	const struct entry_header_v1 *header = (void *)entry->data;
	size_t skipped = offsetof(struct entry_header_v1, key);

	if (entry->size < sizeof(*header) ||
	    memcmp(header->magic, ENTRY_MAGIC, sizeof(header->magic)) ||
	    header->version != 1 || memcmp(&header->key, key, sizeof(*key)) ||
	    header->checksum !=
		    crc32_z(0, entry->data + skipped, entry->size - skipped))
		return false;
	*result = (struct blob){ entry->data + sizeof(*header),
				 entry->size - sizeof(*header) };
	return true;
}
