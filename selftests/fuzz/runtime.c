// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fuzzes the stepping through generated code. The input is the runtime descriptor,
 * the registers, and all of the process's memory. A walk must keep to its budget.
 * The last bytes of that memory are also the name descriptor.
 */
#include <uapi/sframe_unwind.h>

#include "common/sfu_env.h"
#include "fuzz.h"
#include "sframe/encoder.h"

#define MEMORY \
	0x10000 /* where it begins; the runtime's file is its first part */
#define FILE_SIZE 256
#define BUDGET 200000
#define READS_PER_COST 5 /* no more than one read for this much of the budget */

struct fixture {
	u8 is_arm64, max_frames;
	u16 pc, registers[SFU_MAX_REGISTERS];
	struct sfu_runtime runtime;
};

static struct blob memory;
static u64 reads;

static bool copy(struct sfu_env *env, u64 address, void *to, u32 size)
{
	u64 offset = address - MEMORY;

	reads++;
	if (offset >= memory.size || size > memory.size - offset)
		return false;
	memcpy(to, memory.data + offset, size);
	return true;
}

static enum sfu_name_result add_name(struct sfu_env *env,
				     const struct sfu_name_source *source)
{
	struct sfu_name name;

	if (source->start & 0x100 && !sfu_is_token(source->start))
		return SFU_NAME_OVERLAPS;
	return sfu_name_copy(env, source, &name) ? SFU_NAME_ADDED :
						   SFU_NAME_MISSED;
}

/* One function, with the frame of LuaJIT's interpreter. */
static struct sfu_table *make_table(enum sfu_arch arch,
				    const struct sfu_runtime *runtime)
{
	struct encoder encoder = { .arch = arch, .runtime = *runtime };
	struct sfu_rule rule = sfu_plain_rule(arch, 72);
	struct row_list list = { .size = FILE_SIZE / 2 };
	struct sfu_table *table;
	struct blob bytes;

	rule.ra = sfu_saved_at(-8);
	row_list_add(&list, 0, &rule);
	encoder_add(&encoder, &list);
	encoder_seal(&encoder);
	bytes = encoder_blob(&encoder);
	assert(!build_table(&bytes, 0, arch, &fuzz_layout, &table));
	free(bytes.data);
	free(list.rows.items);
	encoder_release(&encoder);
	return table;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct sfu_rule_cache cache;
	struct sfu_code ranges[] = {
		{ MEMORY, FILE_SIZE, MEMORY, .is_file = true },
		{ MEMORY + FILE_SIZE, 1 << 16, .missing = SFU_END_NO_TABLE },
	};
	struct sfu_env env = { .copy = copy,
			       .ranges = ranges,
			       .nr_ranges = ARRAY_SIZE(ranges),
			       .add_name = add_name,
			       .thread_id = 1,
			       .budget = BUDGET };
	struct sfu_named_runtime named = { .bias = MEMORY };
	struct fixture fixture;
	struct sfu_table *table;
	struct sfu_trace trace;
	static u64 key;
	size_t i;

	if (size < sizeof(fixture))
		return 0;
	memcpy(&fixture, data, sizeof(fixture));
	memory = (struct blob){ (u8 *)data + sizeof(fixture),
				size - sizeof(fixture) };
	env.arch = fixture.is_arm64 & 1 ? SFU_ARM64 : SFU_X86_64;
	env.rule_cache = &cache;
	env.rule_key.value = ++key;
	memcpy(&named.descriptor, data + size - sizeof(named.descriptor),
	       sizeof(named.descriptor));
	if (named.descriptor.kind - 1 < SFU_NR_NAMES_KINDS - 1)
		env.names = &named;
	for (i = 0; i < SFU_MAX_REGISTERS; i++)
		env.registers[i] = MEMORY + fixture.registers[i];
	table = make_table(env.arch, &fixture.runtime);
	ranges[0].table = table;
	trace = (struct sfu_trace){ allocate(8 * fixture.max_frames),
				    fixture.max_frames };
	reads = 0;
	sfu_walk(&env, MEMORY + fixture.pc, &trace);
	assert(trace.nr_frames <= trace.max_frames && *sfu_end_name(trace.end));
	assert(reads <= 1000 + env.spent / READS_PER_COST);
	assert(env.spent <= BUDGET + BUDGET / 20);
	free(trace.frames);
	free(table);
	return 0;
}
