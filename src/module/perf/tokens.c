// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mman.h>

#include "compat/symbols.h"
#include "perf/sample_id.h"
#include "perf/tokens.h"

#define TOLD_BITS 6

/* Hashes of an event, a name set and the second in which the record was written. */
static DEFINE_PER_CPU(u64[1 << TOLD_BITS], told);

/* PERF_RECORD_MMAP2, as <uapi/linux/perf_event.h> lays it out. */
struct mmap_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, size, offset;
	u64 file_identity[3];
	u32 prot, flags;
	char name[8];
	u64 sample_id[SFU_SAMPLE_ID_WORDS];
};

/* perf looks an address up in a perf map only if it is in anonymous code. */
static noinline bool write_mapping(struct perf_event *event,
				   struct perf_sample_data *data)
{
	struct mmap_record record = {
		.header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER },
		.pid = data->tid_entry.pid,
		.tid = data->tid_entry.tid,
		.start = SFU_TOKEN_START,
		.size = SFU_TOKEN_SPAN,
		.offset = SFU_TOKEN_START,
		.prot = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
		.name = "//anon",
	};
	u64 *end = sfu_put_sample_id(record.sample_id, event, record.pid,
				     record.tid, data->time);
	/* perf overwrites this if it has to report lost records. */
	struct perf_sample_data scratch = {};
	struct perf_output_handle handle;

	record.header.size = (u8 *)end - (u8 *)&record;
	if (sfu_perf_output_begin(&handle, &scratch, event, record.header.size))
		return false;
	sfu_perf_output_copy(&handle, &record, record.header.size);
	sfu_perf_output_end(&handle);
	return true;
}

/*
 * The record is repeated each second, since a reader may miss one: its ring can be
 * overwritten, or its output split. sample_id_all shows that it reads such records.
 */
static void announce(struct perf_event *event, struct perf_sample_data *data,
		     const struct sfu_name_set *set)
{
	u64 pair = (event->parent ?: event)->id * GOLDEN_RATIO_64 + set->serial;
	u64 key = pair * GOLDEN_RATIO_64 + jiffies / HZ;
	u32 index = hash_64(pair, TOLD_BITS);

	if (event->attr.sample_id_all &&
	    event->attr.sample_type & PERF_SAMPLE_TID &&
	    this_cpu_read(told[index]) != key && write_mapping(event, data))
		this_cpu_write(told[index], key);
}

void sfu_tokens_prepare(struct perf_event *event, struct perf_sample_data *data,
			const struct sfu_name_set *set, u64 first_frame)
{
	announce(event, data, set);
	/* perf's "Self" column goes by the ip, which could show an earlier method. */
	if (sfu_is_token(first_frame))
		data->ip = first_frame;
}
