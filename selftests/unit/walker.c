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
	NO_RULE = RECORD + 16
};

struct fixture {
	struct sfu_env env;
	struct sfu_code ranges[3];
	u64 stack[64], frames[8];
	struct sfu_trace trace;
};

static struct fixture *make_fixture(enum sfu_arch arch)
{
	u8 sp = sfu_sp_register(arch);
	const struct sfu_rule rules[] = {
		{ .kind = SFU_RULE_OUTERMOST },
		frame_rule(sp, 16, -8, 0),
		frame_rule(sfu_fp_register(arch), 16, -8, -16),
		frame_rule(arch == SFU_X86_64 ? 12 : 19, 16, -8, 0),
		frame_rule(sp, 48, -40, -48),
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
			 .nr_ranges = 3, .rule_cache = empty_rule_cache() },
		.ranges = { { CODE, CODE_SIZE,
			      .table = table_from(&bytes, 0, &code_segment, 1),
			      .is_file = true },
			    { JIT, 4096, .missing = SFU_END_NO_TABLE },
			    { TRAMPOLINE, 4096, .missing = SFU_END_NO_TABLE,
			      .is_probe = true } },
		.trace = { fixture.frames, ARRAY_SIZE(fixture.frames) },
	};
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
	/* This key hashes to the same entries. */
	s->env.rule_cache.key += 1ull << 32;
	EXPECT_WALK(s, "root", ON_SP);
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
	const struct sfu_registration registration = { JIT, 4096,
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

TEST(saved_registers_serve_only_the_first_frame)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->env.registers[12] = SLOT(4);
	s->stack[5] = OUTERMOST + 5;
	EXPECT_WALK(s, "root", ON_SAVED, OUTERMOST + 5);
	s->stack[1] = ON_SAVED + 5;
	EXPECT_WALK(s, "lost_register", ON_SP, ON_SAVED + 5);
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
	EXPECT_WALK(s, "no_table", JIT);
	*fp = SLOT(6);
	EXPECT_WALK(s, "no_rule", NO_RULE);
	*fp = SLOT(4);
	s->env.registers[SFU_X86_RSP] = SLOT(5);
	EXPECT_WALK(s, "no_table", JIT);
}

TEST(missing_table_is_asked_for)
{
	struct fixture *s = make_fixture(SFU_X86_64);

	s->ranges[1].missing = SFU_END_PENDING;
	s->stack[1] = JIT + 5;
	EXPECT_WALK(s, "table_pending", ON_SP, JIT + 5);
	EXPECT_TRUE(s->trace.wants_table);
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
