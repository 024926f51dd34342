// SPDX-License-Identifier: GPL-2.0-only
/* Tests on random tables and stacks. The seed is fixed, so a failure recurs. */
#include "helpers.h"

#define RANDOM_SPAN 3000

static s32 random_offset(void)
{
	static const s32 limits[] = { 100, 200, 40000, 1 << 30 };
	s32 limit = limits[below(ARRAY_SIZE(limits))];

	return (s32)below(limit) - (below(4) ? 0 : limit);
}

static struct sfu_location random_location(enum sfu_arch arch)
{
	struct sfu_location location =
		sfu_in_register(below(sfu_nr_registers(arch)), random_offset());

	location.deref = below(2);
	return location;
}

static u64 random_saved(enum sfu_arch arch)
{
	u64 saved = 0, first = below(4) ? 1 : below(20000);
	u32 i;

	for (i = below(2 * sfu_nr_saved(arch)); i < sfu_nr_saved(arch); i++)
		saved = sfu_saved_with_slot(
			saved, i, -8 * (first + (below(4) ? i : below(40))));
	return saved;
}

static void add_random_switch(enum sfu_arch arch, struct sfu_rule *rule)
{
	u32 i;

	rule->pointer.reg = below(sfu_nr_registers(arch));
	rule->pointer.loads = 1 + below(SFU_MAX_LOADS);
	for (i = 0; i < rule->pointer.loads; i++)
		rule->pointer.offsets[i] = random_offset();
	rule->cfa.reg = SFU_POINTER;
	if (below(2))
		rule->link = deref_of(SFU_POINTER, random_offset());
	if (below(2))
		rule->flags |= SFU_RULE_DETACHES;
	if (below(2)) {
		rule->flags |= SFU_RULE_DEPTH;
		rule->depth_at = below(256);
	}
}

static struct sfu_rule random_rule(enum sfu_arch arch, bool plain)
{
	struct sfu_rule rule = frame_rule(
		below(2) ? sfu_sp_register(arch) : sfu_fp_register(arch),
		random_offset(), arch == SFU_X86_64 ? -8 : random_offset(),
		below(2) ? random_offset() : 0);

	if (!below(8))
		return (struct sfu_rule){ .kind = below(2) ?
							  SFU_RULE_NONE :
							  SFU_RULE_OUTERMOST };
	rule.saved = random_saved(arch);
	if (arch == SFU_ARM64)
		rule.flags = below(2) ? SFU_RULE_SIGNED_RA : 0;
	if (plain)
		return rule;
	if (below(2))
		rule.cfa = random_location(arch);
	if (!below(3))
		rule.ra = random_location(arch);
	if (!below(3))
		rule.fp = below(4) ?
				  random_location(arch) :
				  (struct sfu_location){ .base = SFU_BASE_LOST };
	if (!below(6)) {
		rule.cfa_addend = random_offset();
		rule.cfa_index = below(sfu_nr_registers(arch));
		rule.cfa_scale = below(2) ? 8 : random_offset();
		rule.flags |= SFU_RULE_INDEXED |
			      (below(2) ? SFU_RULE_CLONE : 0);
	}
	if (!below(6))
		add_random_switch(arch, &rule);
	return rule;
}

/* Notes the rule of each byte in @rules. */
static struct blob random_table(enum sfu_arch arch,
				struct sfu_rule rules[RANDOM_SPAN])
{
	struct encoder encoder = { .arch = arch };
	struct row_list list = { 0 };
	struct sfu_rule rule;
	struct blob bytes;
	u32 at, i;

	memset(rules, 0, RANDOM_SPAN * sizeof(*rules));
	for (at = below(9); at + 600 < RANDOM_SPAN;
	     at += list.size + below(2) * below(300)) {
		bool plain = below(3);

		row_list_reset(&list, CODE + at, 1 + below(below(4) ? 40 : 600));
		for (i = 0; i < list.size; i++) {
			if (!i || !below(12)) {
				rule = random_rule(arch, plain);
				row_list_add(&list, i, &rule);
			}
			rules[at + i] = rule;
		}
		encoder_add(&encoder, &list);
	}
	encoder_seal(&encoder);
	bytes = encoder_blob(&encoder);
	encoder_release(&encoder);
	free(list.rows.items);
	return bytes;
}

static enum sfu_arch random_arch(void)
{
	return below(2) ? SFU_X86_64 : SFU_ARM64;
}

static bool flat_equals_direct(const struct sfu_sframe *sframe,
			       const struct sfu_table *table, u64 address,
			       struct sfu_rule *direct)
{
	struct sfu_rule flat;

	if (sfu_sframe_find(sframe, address, direct))
		return false;
	sfu_table_find(table, sframe->arch, address, &flat);
	flat.flags |= direct->flags & SFU_RULE_SIGNED_RA;
	return sfu_rule_equal(&flat, direct);
}

TEST(decoding_undoes_encoding)
{
	static struct sfu_rule rules[RANDOM_SPAN];
	struct sfu_sframe sframe;
	struct sfu_table *table;
	struct sfu_rule found;
	int round, at;

	for (round = 0; round < 150; round++) {
		struct blob bytes = random_table(random_arch(), rules);

		ASSERT_EQ(SFU_OK, try_table(&bytes, 0, &sframe, &table));
		for (at = 0; at < RANDOM_SPAN; at++) {
			ASSERT_TRUE(flat_equals_direct(&sframe, table,
						       CODE + at, &found));
			ASSERT_TRUE(sfu_rule_equal(&found, &rules[at]))
			TH_LOG("round %d, offset %d", round, at);
		}
		free(table);
		free(bytes.data);
	}
}

static void damage(struct blob *bytes)
{
	int count = 1 + below(3);

	while (count--)
		bytes->data[below(below(2) ? sfu_min(bytes->size, 100) :
					     bytes->size)] ^= 1 << below(8);
}

TEST(damaged_tables_are_refused_or_consistent)
{
	static struct sfu_rule rules[RANDOM_SPAN];
	int round, i, accepted = 0;
	struct sfu_sframe sframe;
	struct sfu_table *table;
	struct sfu_rule found;

	for (round = 0; round < 4000; round++) {
		struct blob bytes = random_table(random_arch(), rules);

		damage(&bytes);
		accepted += !try_table(&bytes, 0, &sframe, &table);
		for (i = 0; table && i < 100; i++)
			ASSERT_TRUE(flat_equals_direct(&sframe, table,
						       CODE + below(RANDOM_SPAN),
						       &found))
		TH_LOG("round %d", round);
		free(table);
		free(bytes.data);
	}
	EXPECT_GT(accepted, 100);
	EXPECT_LT(accepted, 3000);
}

struct counting_env {
	struct sfu_env env;
	struct blob sframe;
	u64 reads;
};

/* The table is at 1 << 40. Other reads give random code or stack addresses. */
static bool random_memory(struct sfu_env *env, u64 address, void *to, u32 size)
{
	struct counting_env *counting = (void *)env;
	u64 word = below(3) ? CODE + below(RANDOM_SPAN) :
			      address + 8 * below(8);

	counting->reads++;
	address -= 1ull << 40;
	if (address < counting->sframe.size &&
	    size <= counting->sframe.size - address) {
		memcpy(to, counting->sframe.data + address, size);
		return true;
	}
	memset(to, 0, size);
	memcpy(to, &word, sfu_min(size, sizeof(word)));
	return below(200);
}

TEST(every_walk_is_bounded)
{
	static struct sfu_rule rules[RANDOM_SPAN];
	u64 frames[40], seen_ends = 0;
	struct sfu_sframe sframe;
	struct sfu_table *table;
	int round, walk, i;

	for (round = 0; round < 600; round++) {
		struct sfu_code code = { CODE, CODE_SIZE,
					 .missing = SFU_END_EVICTED };
		struct counting_env counting = {
			{ random_arch(), .copy = random_memory, .ranges = &code,
			  .nr_ranges = 1 }
		};

		counting.sframe = random_table(counting.env.arch, rules);
		if (round % 2)
			damage(&counting.sframe);
		try_table(&counting.sframe, 0, &sframe, &table);
		code.table = table;
		code.sframe = 1ull << 40;
		code.sframe_size = counting.sframe.size;
		for (walk = 0; walk < 200; walk++) {
			struct sfu_trace trace = {
				frames, below(ARRAY_SIZE(frames) + 1), 100
			};

			for (i = 0; i < SFU_MAX_REGISTERS; i++)
				counting.env.registers[i] = (1 << 30) +
							    8 * below(64);
			counting.reads = 0;
			sfu_walk(&counting.env, CODE + below(RANDOM_SPAN),
				 &trace);
			ASSERT_LE(trace.nr_frames, trace.max_frames);
			ASSERT_LT(trace.end, SFU_NR_ENDS);
			ASSERT_LE(counting.reads,
				  2 * (100 + 16 * (trace.max_frames + 1)));
			seen_ends |= 1 << trace.end;
		}
		free(table);
		free(counting.sframe.data);
	}
	EXPECT_GE(__builtin_popcount(seen_ends), 9);
}

TEST_HARNESS_MAIN
