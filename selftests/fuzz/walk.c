// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the walker's tables, stack and code. It must end within its bound. */
#include "common/sfu_env.h"
#include "fuzz.h"

#define CODE_SIZE (1 << 14)
#define JIT (1 << 20)
#define PROBES (2 << 20)
#define STACK (1ull << 30)
#define STACK_SIZE (1 << 20)
#define TABLE (1ull << 40)
#define DIRECTORY (2ull << 40)
#define READ_LIMIT 200
#define READS_PER_FRAME 240

enum {
	ARM64 = 1,
	RESIDENT = 2,
	MAPPED_SFRAME = 4,
	PENDING = 8,
	REGISTERED = 16,
	VECTORS = 32
};

/*
 * The start of the input; the table follows. The stack and the code repeat, to
 * fill their ranges.
 */
struct fixture {
	u8 options, max_frames;
	u16 pc, registers[SFU_MAX_REGISTERS], probe[2], directory[2], stack[64];
	u8 code[64];
};

static struct fixture fixture;
static struct blob sframe;
static u64 reads;

/* Two bytes make a word that is likely to mean something. */
static u64 word_of(u16 seed)
{
	static const u64 others[] = { 0, JIT, PROBES, TABLE, U64_MAX - 7, 8 };
	u64 low = seed & (CODE_SIZE - 1);

	if (seed >> 14 == 3)
		return others[low % ARRAY_SIZE(others)] + (low >> 8);
	return seed >> 14 ? STACK + (low << (seed >> 14) * 3) : low;
}

static bool copy(struct sfu_env *env, u64 address, void *to, u32 size)
{
	u64 word, offset = address - TABLE;
	u32 i;

	reads++;
	if (offset < sframe.size && size <= sframe.size - offset) {
		memcpy(to, sframe.data + offset, size);
		return true;
	}
	if (address < CODE_SIZE / 2 || address - JIT < CODE_SIZE / 2) {
		for (i = 0; i < size; i++)
			((u8 *)to)[i] = fixture.code[(address + i) % 64];
		return true;
	}
	if (address - STACK < STACK_SIZE)
		word = word_of(fixture.stack[address / 8 % 64]);
	else if (address == DIRECTORY)
		word = reads >> fixture.directory[0] % 16;
	else if (address - DIRECTORY < 24)
		word = word_of(fixture.directory[1]);
	else
		return false;
	memcpy(memset(to, 0, size), &word, sfu_min(size, sizeof(word)));
	return true;
}

/* Returns a digest of the result. */
static u64 walk(struct sfu_env *env)
{
	struct sfu_trace trace = { allocate(8 * fixture.max_frames),
				   fixture.max_frames, READ_LIMIT };
	struct sfu_resume_point resume;
	u64 digest;

	reads = 0;
	sfu_walk(env, word_of(fixture.pc), &trace);
	resume = trace.resume;
	if ((trace.wants_page || trace.wants_table || trace.wants_time) &&
	    resume.frame)
		sfu_walk_resume(env, &resume, &trace);
	assert(trace.nr_frames <= trace.max_frames && *sfu_end_name(trace.end));
	assert(reads <=
	       4 * (READ_LIMIT + READS_PER_FRAME * (trace.max_frames + 1u)));
	for (digest = trace.end; trace.nr_frames--;)
		digest = digest * 0x100000001b3 + trace.frames[trace.nr_frames];
	free(trace.frames);
	return digest;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct sfu_code ranges[] = {
		{ 0, CODE_SIZE, .is_file = true, .sframe = TABLE },
		{ JIT, CODE_SIZE, JIT, .missing = SFU_END_NO_TABLE },
		{ PROBES, 4096, .missing = SFU_END_NO_TABLE, .is_probe = true },
	};
	struct sfu_jit_range registration = { 0, CODE_SIZE, TABLE,
					      0, DIRECTORY, 12 };
	static struct sfu_rule_cache cache;
	static u64 key;
	struct sfu_probed_return probe;
	struct sfu_table *table = NULL;
	u64 window[64], slow, fast;
	struct sfu_env env = { .window = (u8 *)window,
			       STACK,
			       sizeof(window),
			       copy,
			       ranges,
			       ARRAY_SIZE(ranges),
			       &probe,
			       1 };
	size_t i;

	if (size < sizeof(fixture))
		return 0;
	memcpy(&fixture, data, sizeof(fixture));
	sframe = (struct blob){ (u8 *)data + sizeof(fixture),
				size - sizeof(fixture) };
	env.arch = fixture.options & ARM64 ? SFU_ARM64 : SFU_X86_64;
	env.vector_length = fixture.options & VECTORS ? 32 : 0;
	for (i = 0; i < SFU_MAX_REGISTERS; i++)
		env.registers[i] = word_of(fixture.registers[i]);
	for (i = 0; i < ARRAY_SIZE(window); i++)
		window[i] = word_of(fixture.stack[i]);
	probe = (struct sfu_probed_return){ word_of(fixture.probe[0]),
					    word_of(fixture.probe[1]) };
	if (fixture.options & RESIDENT)
		build_table(&sframe, 0, env.arch, &fuzz_layout, &table);
	ranges[0].table = table;
	ranges[0].sframe_size = fixture.options & MAPPED_SFRAME ? sframe.size :
								  0;
	ranges[0].missing = fixture.options & PENDING ? SFU_END_PENDING :
							SFU_END_NO_TABLE;
	registration.sframe_size = sframe.size;
	env.registration = fixture.options & REGISTERED ? &registration : NULL;
	/*
	 * The fast path must equal the slow one, whatever the rule cache holds.
	 */
	slow = walk(&env);
	env.rule_cache = &cache;
	env.rule_key.value = ++key;
	fast = walk(&env);
	assert(walk(&env) == fast);
	/* Walking again for a saved register uses more reads, and sees later JIT epochs. */
	assert(fast == slow || env.registration);
	free(table);
	return 0;
}
