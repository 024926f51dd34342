// SPDX-License-Identifier: GPL-2.0-only
/* Reads, hashes and writes tables, without neglecting the module's requests. */
#include <sodium.h>
#include <stdlib.h>
#include <zlib.h>

#include "queue.h"
#include "table.h"

#define STEP_SIZE (1 << 20)

/* Moves @step to the next part of @whole. It starts out empty. */
static bool next_step(const struct blob *whole, struct blob *step)
{
	size_t done = step->data ? step->data + step->size - whole->data : 0;

	if (done == whole->size)
		return false;
	if (done)
		queue_take();
	*step = (struct blob){ whole->data + done,
			       sfu_min(whole->size - done, STEP_SIZE) };
	return true;
}

bool table_read(struct table *table, int fd, u64 offset, u64 size)
{
	struct blob step = { NULL };
	bool done;

	*table = (struct table){ size <= ENTRY_MAX_SIZE ? malloc(size) : NULL };
	table->result = (struct blob){ table->memory, size };
	for (done = table->memory; done && next_step(&table->result, &step);
	     offset += step.size)
		done = read_at(fd, step.data, step.size, offset);
	if (done && result_parse(&table->result, &table->answer, &table->flags))
		return true;
	table_release(table);
	return false;
}

void table_release(struct table *table)
{
	free(table->memory);
	table->memory = NULL;
}

bool table_write(const struct table *table, int fd)
{
	struct blob step = { NULL };

	while (next_step(&table->result, &step))
		if (!write_all(fd, step.data, step.size))
			return false;
	return true;
}

u32 table_checksum(const struct table *table)
{
	struct blob step = { NULL };
	u32 checksum = 0;

	while (next_step(&table->result, &step))
		checksum = crc32_z(checksum, step.data, step.size);
	return checksum;
}

/* It covers the segments too, since the module builds its table from both. */
void table_compute_digest(struct table *table)
{
	const size_t skipped = sizeof(struct result_header);
	const struct blob hashed = { table->result.data + skipped,
				     table->result.size - skipped };
	u32 nr_segments = table->answer.table.nr_segments;
	crypto_generichash_state state;
	struct blob step = { NULL };

	crypto_generichash_init(&state, NULL, 0, SFU_DIGEST_SIZE);
	crypto_generichash_update(&state, (u8 *)&nr_segments,
				  sizeof(nr_segments));
	while (next_step(&hashed, &step))
		crypto_generichash_update(&state, step.data, step.size);
	crypto_generichash_final(&state, table->digest.bytes, SFU_DIGEST_SIZE);
}
