// SPDX-License-Identifier: GPL-2.0-only
/* The walker on stacks that are laid out by hand: one test for each way to end. */
#include "helpers.h"

#define STACK 0x7000000
#define JIT 0x900000
#define TRAMPOLINE 0xa00000
#define SLOT(n) (STACK + 8 * (n))

/* One function at each of these, with the rule that its name says. */
enum {
	OUTERMOST = CODE,
	ON_SP = OUTERMOST + 16,
	ON_FP = ON_SP + 16,
	ON_SAVED = ON_FP + 16,
	RECORD = ON_SAVED + 16,
	SAVES = RECORD + 16,
	LOSES = SAVES + 16,
	VECTORS = LOSES + 16,
	SUSPENDS = VECTORS + 16,
	LEAF = SUSPENDS + 16,
	AT_DEPTH = LEAF + 16,
	NO_RULE = AT_DEPTH + 16
};

struct fixture {
	struct sfu_env env;
	struct sfu_code ranges[3];
	u64 stack[64], frames[8];
	struct sfu_trace trace;
};

/* The code is unreadable unless a test sets env.copy to read_code(). */
static u8 code[256];

static bool read_code(struct sfu_env *env, u64 address, void *to, u32 size)
{
	if (address - CODE > sizeof(code) - size)
		return false;
	memcpy(to, code + address - CODE, size);
	return true;
}

static void put_call(enum sfu_arch arch, u64 ra, u64 target)
{
	u32 word = target - ra;

	if (arch == SFU_ARM64)
		word = 0x94000000 | ((word + 4) / 4 & 0x3ffffff);
	else
		code[ra - 5 - CODE] = 0xe8;
	memcpy(code + ra - 4 - CODE, &word, sizeof(word));
}

/* The rule of ON_SP, with ON_SAVED's register at @offset from the CFA. */
static struct sfu_rule saving(enum sfu_arch arch, s32 offset)
{
	struct sfu_rule rule = frame_rule(sfu_sp_register(arch), 16, -8, 0);

	rule.saved = sfu_saved_with_slot(0, arch == SFU_X86_64, offset);
	return rule;
}

static struct sfu_rule with_vectors(void)
{
	struct sfu_rule rule = frame_rule(SFU_ARM64_SP, 16, -8, 0);

	rule.flags = SFU_RULE_INDEXED;
	rule.cfa_index = SFU_ARM64_VG;
	rule.cfa_scale = 16;
	return rule;
}

static struct sfu_rule suspending(void)
{
	return (struct sfu_rule){ .kind = SFU_RULE_FRAME,
				  .flags = SFU_RULE_DETACHES,
				  .pointer = { { 8, 16 }, 28, 2 },
				  .cfa = deref_of(SFU_POINTER, 0),
				  .ra = deref_of(SFU_POINTER, 8),
				  .link = deref_of(SFU_POINTER, 16) };
}

static struct sfu_rule at_depth(u8 sp)
{
	return (struct sfu_rule){ .kind = SFU_RULE_FRAME,
				  .flags = SFU_RULE_DEPTH,
				  .depth_at = 8,
				  .pointer = { { 0 }, sp, 1 },
				  .cfa = deref_of(SFU_POINTER, 8),
				  .cfa_addend = 16,
				  .ra = sfu_saved_at(-8) };
}

static struct fixture *make_fixture(enum sfu_arch arch)
{
	u8 sp = sfu_sp_register(arch);
	const struct sfu_rule rules[] = {
		{ .kind = SFU_RULE_OUTERMOST },
		frame_rule(sp, 16, -8, 0),
		frame_rule(sfu_fp_register(arch), 16, -8, -16),
		frame_rule(arch == SFU_X86_64 ? 12 : 19, 16, -8, 0),
		frame_rule(sp, 48, -40, -48),
		saving(arch, -16),
		saving(arch, 1), /* no slot can be there, so it is lost */
		arch == SFU_ARM64 ? with_vectors() : no_rule,
		arch == SFU_ARM64 ? suspending() : no_rule,
		sfu_plain_rule(arch, 0),
		at_depth(sp),
	};
	struct encoder encoder = { .arch = arch };
	struct row_list list = { 0 };
	static struct fixture fixture;
	struct blob bytes;
	size_t i;

	row_list_reset(&list, CODE, NO_RULE - CODE);
	for (i = 0; i < ARRAY_SIZE(rules); i++)
		row_list_add(&list, 16 * i, &rules[i]);
	encoder_add(&encoder, &list);
	encoder_seal(&encoder);
	bytes = encoder_blob(&encoder);
	fixture = (struct fixture){
		.env = { arch, .window = (u8 *)fixture.stack, STACK,
			 sizeof(fixture.stack), .ranges = fixture.ranges,
			 .nr_ranges = 3 },
		.ranges = { { CODE, CODE_SIZE,
			      .table = table_from(&bytes, 0, &code_segment, 1),
			      .is_file = true },
			    { JIT, 4096, .missing = SFU_END_NO_TABLE },
			    { TRAMPOLINE, 4096, .missing = SFU_END_NO_TABLE,
			      .is_probe = true } },
		.trace = { fixture.frames, ARRAY_SIZE(fixture.frames) },
	};
	use_empty_rule_cache(&fixture.env);
	fixture.env.registers[sp] = STACK;
	free(bytes.data);
	free(list.rows.items);
	encoder_release(&encoder);
	return &fixture;
}

#define EXPECT_WALK(fixture, reason, ...)                                    \
	do {                                                                 \
		const u64 expected[] = { __VA_ARGS__ };                      \
                                                                             \
		sfu_walk(&(fixture)->env, expected[0], &(fixture)->trace);   \
		EXPECT_STREQ(reason, sfu_end_name((fixture)->trace.end));    \
		ASSERT_EQ(ARRAY_SIZE(expected), (fixture)->trace.nr_frames); \
		EXPECT_EQ(0, memcmp(expected, (fixture)->frames,             \
				    sizeof(expected)));                      \
	} while (0)

TEST(root_and_depth)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	/* The first return address lies just past its function. */
	s->stack[1] = ON_SP + 16;
	s->stack[3] = OUTERMOST + 5;
	EXPECT_WALK(s, "root", ON_SP, ON_SP + 16, OUTERMOST + 5);
	s->trace.max_frames = 3;
	EXPECT_WALK(s, "root", ON_SP, ON_SP + 16, OUTERMOST + 5);
	s->trace.max_frames = 2;
	EXPECT_WALK(s, "depth", ON_SP, ON_SP + 16);
}

TEST(cached_rules_hold_only_under_their_key)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->stack[1] = OUTERMOST + 5;
	EXPECT_WALK(s, "root", ON_SP, OUTERMOST + 5);
	/* Other code takes its place, which goes unseen until the key changes. */
	s->ranges[0].bias = ON_SP - OUTERMOST;
	EXPECT_WALK(s, "root", ON_SP, OUTERMOST + 5);
	use_empty_rule_cache(&s->env);
	EXPECT_WALK(s, "root", ON_SP);
}

/* The other key's entry is the next one, and is for the very next address. */
TEST(the_next_entry_holds_only_under_its_key)
{
	struct fixture *s = make_fixture(SFU_X86_64);
	const u64 key = s->env.rule_key.value;

	s->trace.max_frames = 1;
	s->stack[1] = ON_SP + 6;
	s->stack[3] = OUTERMOST + 5;
	EXPECT_WALK(s, "depth", ON_SP);
	s->trace.max_frames = ARRAY_SIZE(s->frames);
	use_empty_rule_cache(&s->env);
	s->ranges[0].bias = ON_SP - OUTERMOST;
	EXPECT_WALK(s, "root", ON_SP + 5);
	s->ranges[0].bias = 0;
	s->env.rule_key.value = key;
	EXPECT_WALK(s, "root", ON_SP, ON_SP + 6, OUTERMOST + 5);
}

TEST(a_shared_key_serves_the_same_code_at_another_address)
{
	const u64 moved = 0x7000;
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.rule_key.value |= SFU_RULE_KEY_SHARED;
	s->env.rule_key.starts[3] = CODE;
	s->ranges[0].number = 3;
	s->stack[1] = ON_SP + 16;
	s->stack[3] = OUTERMOST + 5;
	EXPECT_WALK(s, "root", ON_SP, ON_SP + 16, OUTERMOST + 5);

	/* Without the table, only the cache has the rules. */
	s->ranges[0].table = NULL;
	s->ranges[0].start += moved;
	s->env.rule_key.starts[3] += moved;
	s->stack[1] += moved;
	s->stack[3] += moved;
	EXPECT_WALK(s, "root", ON_SP + moved, ON_SP + 16 + moved,
		    OUTERMOST + 5 + moved);
	/* Nothing is left at the old addresses. */
	s->stack[1] -= moved;
	EXPECT_WALK(s, "bad_address", ON_SP + moved);
}

TEST(a_full_rule_cache_starts_again)
{
	struct fixture *s = make_fixture(SFU_X86_64);
	u32 i, nr_cleared = 0;
	u64 used;

	for (i = 0; i < 2 * ARRAY_SIZE(s->env.rule_cache->entries); i++) {
		used = s->env.rule_cache->used;
		use_empty_rule_cache(&s->env);
		s->stack[1] = ON_SP + 1 + i % 3;
		s->stack[3] = i % 5 ? OUTERMOST + 5 : ON_SP + 9;
		s->stack[5] = OUTERMOST + 5;
		sfu_walk(&s->env, ON_SP, &s->trace);
		ASSERT_EQ(SFU_END_ROOT, s->trace.end);
		ASSERT_EQ(i % 5 ? 3 : 4, s->trace.nr_frames);
		nr_cleared += s->env.rule_cache->used < used;
	}
	EXPECT_LE(4, nr_cleared);
}

TEST(the_stack_does_not_wrap_around)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.window_start = -32;
	s->stack[2] = ON_SP + 1;
	s->stack[4] = OUTERMOST + 5;
	s->env.registers[SFU_X86_RSP] = -8;
	EXPECT_WALK(s, "no_progress", ON_SP);
	s->env.registers[SFU_X86_RSP] = STACK;
	s->env.registers[SFU_X86_RBP] = -24;
	EXPECT_WALK(s, "no_progress", ON_FP, ON_SP + 1);
}

TEST(bad_return_addresses_are_not_reported)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	EXPECT_WALK(s, "chain_end", ON_SP);
	s->stack[1] = STACK;
	EXPECT_WALK(s, "bad_address", ON_SP);
}

TEST(unreadable_stack_names_its_page)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.registers[SFU_X86_RSP] = SLOT(63);
	EXPECT_WALK(s, "unreadable", ON_SP);
	EXPECT_EQ(SLOT(64), s->trace.wants_page);
}

TEST(walk_goes_on_from_its_first_miss)
{
	struct fixture *s = make_fixture(SFU_X86_64);
	struct sfu_resume_point resume;

	/* The second frame needs the fp that the first has saved, and a page. */
	s->stack[0] = SLOT(40);
	s->stack[1] = ON_FP + 5;
	s->stack[41] = OUTERMOST + 5;
	s->env.window_size = 8 * 32;
	EXPECT_WALK(s, "unreadable", RECORD, ON_FP + 5);
	resume = s->trace.resume;
	EXPECT_EQ(1, resume.frame);

	/* Meanwhile the first has returned, and its frame was overwritten. */
	s->stack[0] = SLOT(8);
	s->stack[1] = ON_SP + 5;
	s->env.window_size = sizeof(s->stack);
	sfu_walk_resume(&s->env, &resume, &s->trace);
	EXPECT_STREQ("root", sfu_end_name(s->trace.end));
	ASSERT_EQ(3, s->trace.nr_frames);
	EXPECT_EQ(ON_FP + 5, s->frames[1]);
	EXPECT_EQ(OUTERMOST + 5, s->frames[2]);
}

struct changing_jit {
	struct sfu_env env;
	struct blob table;
	u64 epoch, changes_left;
};

/* The directory is at TRAMPOLINE, and its one table follows. */
static bool read_changing(struct sfu_env *env, u64 address, void *to, u32 size)
{
	struct changing_jit *jit = (void *)env;
	u64 table = TRAMPOLINE + 16;

	if (address == table && jit->changes_left) {
		jit->changes_left--;
		jit->epoch++;
	}
	if (address - table < jit->table.size)
		memcpy(to, jit->table.data + (address - table), size);
	else if (address - TRAMPOLINE < 16)
		memcpy(to, address == TRAMPOLINE ? &jit->epoch : &table, size);
	else
		return false;
	return true;
}

TEST(jit_table_counts_only_within_one_epoch)
{
	const struct sfu_jit_range registration = { JIT, 4096,
						    .directory = TRAMPOLINE,
						    .slice_shift = 12 };
	const struct sfu_rule rule = frame_rule(SFU_X86_RSP, 16, -8, 0);
	struct fixture *s = make_fixture(SFU_X86_64);
	struct encoder encoder = { .arch = SFU_X86_64 };
	struct changing_jit jit = { s->env, .changes_left = 3 };
	struct row_list list = { JIT, 16 };

	row_list_add(&list, 0, &rule);
	encoder_add(&encoder, &list);
	encoder_seal(&encoder);
	jit.table = encoder_blob(&encoder);
	jit.env.copy = read_changing;
	jit.env.registration = &registration;
	s->stack[1] = OUTERMOST + 5;
	s->trace.reads_left = 1000;
	sfu_walk(&jit.env, JIT, &s->trace);
	EXPECT_STREQ("root", sfu_end_name(s->trace.end));
	jit.changes_left = 100;
	sfu_walk(&jit.env, JIT, &s->trace);
	EXPECT_STREQ("bad_table", sfu_end_name(s->trace.end));
	EXPECT_EQ(1, s->trace.nr_frames);
}

TEST(no_progress)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.registers[SFU_X86_RBP] = SLOT(2);
	s->stack[2] = SLOT(2);
	s->stack[3] = ON_FP + 5;
	EXPECT_WALK(s, "no_progress", ON_FP, ON_FP + 5);
}

TEST(saved_register_is_recovered)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.registers[12] = SLOT(4);
	s->stack[5] = OUTERMOST + 5;
	EXPECT_WALK(s, "root", ON_SAVED, OUTERMOST + 5);
	s->stack[1] = ON_SAVED + 5;
	EXPECT_WALK(s, "root", ON_SP, ON_SAVED + 5, OUTERMOST + 5);
	s->env.registers[12] = 1;
	s->stack[0] = SLOT(4);
	EXPECT_WALK(s, "root", SAVES, ON_SAVED + 5, OUTERMOST + 5);
	EXPECT_WALK(s, "lost_register", LOSES, ON_SAVED + 5);
}

/* Each use of the register after a fast frame makes the walk start again. */
TEST(saved_register_is_recovered_repeatedly)
{
	struct fixture *s = make_fixture(SFU_ARM64);
	u64 i;

	for (i = 0; i < 3; i++) {
		s->stack[8 * i] = SLOT(8 * i + 6);
		s->stack[8 * i + 1] = ON_SAVED + 4;
		s->stack[8 * i + 7] = i < 2 ? SAVES + 4 : OUTERMOST + 4;
	}
	EXPECT_WALK(s, "root", SAVES, ON_SAVED + 4, SAVES + 4, ON_SAVED + 4,
		    SAVES + 4, ON_SAVED + 4, OUTERMOST + 4);
}

TEST(caller_may_be_on_a_lower_stack)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.registers[SFU_X86_RSP] = SLOT(40);
	s->env.registers[SFU_X86_RBP] = SLOT(2);
	s->stack[3] = OUTERMOST + 5;
	s->env.copy = read_code;
	put_call(SFU_X86_64, OUTERMOST + 5, ON_FP);
	EXPECT_WALK(s, "root", ON_FP, OUTERMOST + 5);
	/* The frame does not move at all. */
	s->env.registers[SFU_X86_RSP] = SLOT(4);
	EXPECT_WALK(s, "root", ON_FP, OUTERMOST + 5);
	/* No call precedes this address. */
	s->stack[3] = OUTERMOST + 14;
	EXPECT_WALK(s, "no_progress", ON_FP);
}

TEST(loop_over_several_stacks_is_dropped)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.registers[SFU_X86_RBP] = SLOT(30);
	s->stack[30] = SLOT(20);
	s->stack[20] = SLOT(10);
	s->stack[10] = SLOT(30);
	s->stack[31] = ON_FP + 5;
	s->stack[21] = ON_FP + 6;
	s->stack[11] = ON_FP + 7;
	EXPECT_WALK(s, "no_progress", ON_FP, ON_FP + 5);
}

TEST(stale_addresses_above_a_stack_are_dropped)
{
	struct fixture *s = make_fixture(SFU_X86_64);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(s->stack); i++)
		s->stack[i] = ON_SP + 14;
	s->stack[1] = ON_SP + 5;
	s->env.copy = read_code;
	put_call(SFU_X86_64, ON_SP + 5, ON_SP);
	EXPECT_WALK(s, "bad_address", ON_SP, ON_SP + 5);
}

TEST(frame_size_may_depend_on_the_vector_length)
{
	struct fixture *s = make_fixture(SFU_ARM64);

	s->stack[5] = OUTERMOST + 4;
	s->stack[17] = OUTERMOST + 8;
	EXPECT_WALK(s, "lost_register", VECTORS);
	s->env.vector_length = 16;
	EXPECT_WALK(s, "root", VECTORS, OUTERMOST + 4);
	s->env.vector_length = 64;
	EXPECT_WALK(s, "root", VECTORS, OUTERMOST + 8);
}

TEST(pointer_leads_to_a_suspended_caller)
{
	struct fixture *s = make_fixture(SFU_ARM64);

	s->env.registers[SFU_ARM64_SP] = SLOT(60);
	s->env.registers[28] = SLOT(10);
	s->stack[11] = SLOT(20);
	s->stack[22] = SLOT(30);
	s->stack[30] = SLOT(2);
	s->stack[31] = LEAF + 4;
	s->stack[32] = ON_SP + 4;
	s->stack[3] = OUTERMOST + 4;
	EXPECT_WALK(s, "root", SUSPENDS, LEAF + 4, ON_SP + 4, OUTERMOST + 4);
	/* The link register serves one frame only. */
	s->stack[32] = LEAF + 8;
	EXPECT_WALK(s, "lost_register", SUSPENDS, LEAF + 4, LEAF + 8);
	s->stack[22] = 0;
	EXPECT_WALK(s, "root", SUSPENDS);
}

TEST(cfa_may_be_a_depth_below_a_stack_top)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->stack[0] = SLOT(10);
	s->stack[1] = 8 * 20;
	s->stack[11] = SLOT(50);
	s->stack[31] = OUTERMOST + 5;
	EXPECT_WALK(s, "root", AT_DEPTH, OUTERMOST + 5);
}

TEST(guess_stops_where_it_would_skip)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.copy = read_code;
	put_call(SFU_X86_64, OUTERMOST + 5, ON_FP);
	memcpy(code + ON_FP - CODE, "\x55\x48\x89\xe5", 4);
	s->env.registers[SFU_X86_RBP] = SLOT(8);
	s->stack[9] = OUTERMOST + 5;
	/* The record's owner may have left by a tail call. */
	EXPECT_WALK(s, "root", JIT, OUTERMOST + 5);
	s->stack[3] = ON_FP + 9;
	EXPECT_WALK(s, "would_skip", JIT);
}

TEST(arm64_leaf_without_a_rule_keeps_its_caller)
{
	struct fixture *s = make_fixture(SFU_ARM64);

	s->env.copy = read_code;
	put_call(SFU_ARM64, RECORD + 4, NO_RULE);
	s->env.registers[SFU_ARM64_LR] = RECORD + 4;
	s->env.registers[SFU_ARM64_FP] = SLOT(4);
	s->stack[5] = OUTERMOST + 4;
	EXPECT_WALK(s, "root", NO_RULE, RECORD + 4, OUTERMOST + 4);
	EXPECT_EQ(1, s->trace.nr_guessed);
}

TEST(frame_pointer_must_be_credible)
{
	struct fixture *s = make_fixture(SFU_X86_64);
	u64 *fp = &s->env.registers[SFU_X86_RBP];

	s->stack[4] = SLOT(20);
	s->stack[5] = ON_SP + 5;
	s->stack[7] = OUTERMOST + 5;
	*fp = SLOT(4);
	EXPECT_WALK(s, "root", JIT, ON_SP + 5, OUTERMOST + 5);
	EXPECT_EQ(1, s->trace.nr_guessed);
	*fp = SLOT(4) + 1;
	EXPECT_WALK(s, "unknown_code", JIT);
	*fp = SLOT(6);
	EXPECT_WALK(s, "no_rule", NO_RULE);
	*fp = SLOT(4);
	s->env.registers[SFU_X86_RSP] = SLOT(5);
	EXPECT_WALK(s, "unknown_code", JIT);
}

TEST(missing_table_is_asked_for)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->ranges[1].missing = SFU_END_PENDING;
	s->stack[1] = JIT + 5;
	EXPECT_WALK(s, "table_pending", ON_SP, JIT + 5);
	EXPECT_TRUE(s->trace.wants_table);
}

/* Whatever the budget, the frames are true ones, and the walk can be resumed. */
TEST(budget_ends_the_walk)
{
	const u64 all[] = { ON_SP, ON_SP + 5, ON_SP + 6, OUTERMOST + 5 };
	struct fixture *s = make_fixture(SFU_X86_64);
	struct sfu_resume_point resume;
	u32 budget, nr_resumed = 0;

	s->stack[1] = all[1];
	s->stack[3] = all[2];
	s->stack[5] = all[3];
	s->env.rule_cache = NULL;
	for (budget = 1; s->trace.wants_time || budget == 1; budget += 50) {
		s->env.spent = 0;
		s->env.budget = budget;
		sfu_walk(&s->env, ON_SP, &s->trace);
		EXPECT_EQ(0, memcmp(all, s->frames, 8 * s->trace.nr_frames));
		EXPECT_EQ(s->trace.wants_time,
			  s->trace.end == SFU_END_OVER_BUDGET);
		resume = s->trace.resume;
		if (!s->trace.wants_time || !resume.frame)
			continue;
		s->env.budget = 0;
		sfu_walk_resume(&s->env, &resume, &s->trace);
		EXPECT_EQ(ARRAY_SIZE(all), s->trace.nr_frames);
		EXPECT_EQ(0, memcmp(all, s->frames, sizeof(all)));
		s->trace.wants_time = true;
		nr_resumed++;
	}
	EXPECT_STREQ("root", sfu_end_name(s->trace.end));
	EXPECT_LT(0, nr_resumed);
}

TEST(uretprobe_is_resolved)
{
	const struct sfu_probed_return probes[] = { { NO_RULE, SLOT(1) },
						    { OUTERMOST + 5, SLOT(2) } };
	struct fixture *s = make_fixture(SFU_X86_64);

	s->stack[1] = TRAMPOLINE;
	EXPECT_WALK(s, "bad_address", ON_SP);
	s->env.probes = probes;
	s->env.nr_probes = ARRAY_SIZE(probes);
	EXPECT_WALK(s, "root", ON_SP, OUTERMOST + 5);
}

/* The JIT frame's record is at its bottom, so sp is not just above that. */
TEST(arm64_finds_sp_after_a_guess)
{
	struct fixture *s = make_fixture(SFU_ARM64);

	s->env.registers[SFU_ARM64_FP] = SLOT(0);
	s->stack[0] = SLOT(10);
	s->stack[1] = (RECORD + 4) | 0x35ull << 48;
	s->stack[11] = ON_SP + 4;
	s->stack[17] = OUTERMOST + 4;
	EXPECT_WALK(s, "root", JIT, RECORD + 4, ON_SP + 4, OUTERMOST + 4);

	/* Without a record there, a stale address must not be reported. */
	s->stack[1] = ON_SP + 4;
	s->stack[3] = ON_SP + 8;
	EXPECT_WALK(s, "lost_register", JIT, ON_SP + 4);
}

TEST_HARNESS_MAIN
