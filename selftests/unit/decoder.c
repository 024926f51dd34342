// SPDX-License-Identifier: GPL-2.0-only
/* Tests the SFrame decoder on sections that are written out in hex. */
#include "helpers.h"

/* push %rbp; mov %rsp,%rbp; pop %rbp; ret */
#define ROWS "000308 010510f0 040410f0 050508f0"
#define V3_HEADER "e2de 03 01 03 00 f8 00 01000000 "
#define V3_SIZES "04000000 14000000 00000000 10000000 "
#define V3_FUNCTION V3_HEADER V3_SIZES "0010000000000000 06000000 00000000 "

/* Looks up in the SFrame and in the flat table, which must agree. */
static bool has_rule(const char *hex, u64 section, u64 address,
		     struct sfu_rule expected)
{
	struct blob bytes = from_hex(hex);
	struct sfu_rule direct, flat;
	struct sfu_sframe sframe;
	struct sfu_table *table;
	bool equal = !try_table(&bytes, section, &sframe, &table) &&
		     !sfu_sframe_find(&sframe, address, &direct);

	if (equal) {
		sfu_table_find(table, sframe.arch, address, &flat);
		if (!sframe.extension && expected.kind == SFU_RULE_FRAME)
			expected.saved = sfu_saved_all_lost(sframe.arch);
		equal = sfu_rule_equal(&direct, &expected);
		expected.flags &= ~SFU_RULE_SIGNED_RA;
		equal &= sfu_rule_equal(&flat, &expected);
	}
	free(table);
	free(bytes.data);
	return equal;
}

static enum sfu_error refusal(const char *hex)
{
	struct blob bytes = from_hex(hex);
	struct sfu_sframe sframe;
	struct sfu_table *table;
	enum sfu_error error = try_table(&bytes, 0, &sframe, &table);

	free(table);
	free(bytes.data);
	return error;
}

TEST(each_variant)
{
	static const char *const variants[] = {
		"e2de 01 01 03 00 f8 00 01000000 04000000 0f000000 00000000 11000000"
		"00f0ffff 06000000 00000000 04000000 00" ROWS,
		"e2de 02 01 03 00 f8 00 01000000 04000000 0f000000 00000000 14000000"
		"00f0ffff 06000000 00000000 04000000 00 00 0000" ROWS,
		"e2de 02 05 03 00 f8 00 01000000 04000000 0f000000 00000000 14000000"
		"e4efffff 06000000 00000000 04000000 00 00 0000" ROWS,
		"e2de 03 05 03 00 f8 00 01000000 04000000 14000000 00000000 10000000"
		"e4efffffffffffff 06000000 00000000 0400 00 00 00" ROWS
		"00000000",
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(variants); i++) {
		const char *hex = variants[i];

		EXPECT_TRUE(has_rule(hex, 0x2000, 0xfff, no_rule));
		EXPECT_TRUE(has_rule(hex, 0x2000, 0x1000,
				     frame_rule(SFU_X86_RSP, 8, -8, 0)));
		EXPECT_TRUE(has_rule(hex, 0x2000, 0x1003,
				     frame_rule(SFU_X86_RSP, 16, -8, -16)));
		EXPECT_TRUE(has_rule(hex, 0x2000, 0x1004,
				     frame_rule(SFU_X86_RBP, 16, -8, -16)));
		EXPECT_TRUE(has_rule(hex, 0x2000, 0x1005,
				     frame_rule(SFU_X86_RSP, 8, -8, -16)));
		EXPECT_TRUE(has_rule(hex, 0x2000, 0x1006, no_rule));
	}
}

TEST(flex_rows)
{
	const char *hex = V3_HEADER
		"02000000 10000000 00000000 10000000"
		"0010000000000000 20000000 00000000 0200 00 01 00 00045100 130a33f8003300";
	struct sfu_rule realigned = frame_rule(0, 0, -8, 0);

	realigned.cfa = deref_of(SFU_X86_RBP, -8);
	realigned.fp = deref_of(SFU_X86_RBP, 0);
	EXPECT_TRUE(has_rule(hex, 0, 0x1012, frame_rule(10, 0, -8, 0)));
	EXPECT_TRUE(has_rule(hex, 0, 0x1013, realigned));
}

TEST(functions_without_rows)
{
	const char *format = V3_HEADER
		"00000000 05000000 00000000 10000000"
		"0010000000000000 0a000000 00000000 0000 %s 00 00";
	char hex[256];

	sprintf(hex, format, "00");
	EXPECT_TRUE(has_rule(hex, 0, 0x1009,
			     (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST }));
	/* The assembler writes this for any signal function that it cannot express. */
	sprintf(hex, format, "80");
	EXPECT_TRUE(has_rule(hex, 0, 0x1009, no_rule));
}

TEST(arm64_rows)
{
	const char *hex =
		"e2de 03 01 02 00 00 00 01000000 03000000 11000000 00000000 10000000"
		"0010000000000000 10000000 00000000 0300 00 00 00 000300 040510f0 088710f8f0";
	struct sfu_rule signed_record = frame_rule(SFU_ARM64_SP, 16, -8, -16);

	signed_record.flags = SFU_RULE_SIGNED_RA;
	EXPECT_TRUE(has_rule(hex, 0, 0x1000, frame_rule(SFU_ARM64_SP, 0, 0, 0)));
	EXPECT_TRUE(
		has_rule(hex, 0, 0x1004, frame_rule(SFU_ARM64_SP, 16, -16, 0)));
	EXPECT_TRUE(has_rule(hex, 0, 0x100c, signed_record));
}

TEST(repeating_rows)
{
	const char *v1 =
		"e2de 01 01 03 00 f8 00 01000000 02000000 06000000 00000000 11000000"
		"08100000 30000000 00000000 02000000 10 000308 0b0310";
	const char *plt_got =
		"e2de 02 01 03 00 f8 00 01000000 01000000 03000000 00000000 14000000"
		"00100000 10000000 00000000 01000000 10 08 0000 000310";

	EXPECT_TRUE(has_rule(v1, 0, 0x1008 + 32 + 10,
			     frame_rule(SFU_X86_RSP, 8, -8, 0)));
	EXPECT_TRUE(has_rule(v1, 0, 0x1008 + 32 + 11,
			     frame_rule(SFU_X86_RSP, 16, -8, 0)));
	EXPECT_TRUE(has_rule(plt_got, 0, 0x1008,
			     frame_rule(SFU_X86_RSP, 8, -8, 0)));
}

/* Users keep such files, so these bytes must decode in every later release. */
TEST(extension_version_1)
{
	const char *hex =
		"e2de 03 05 03 00 f8 04 01000000 02000000 15000000 00000000 10000000 53465501"
		"e00f000000000000 08000000 02000000 0002 0200 00 9f 00"
		"00 08 01 00 39 08  04 0c 4c 08 3b 08 02 f0";
	struct sfu_rule clone = frame_rule(SFU_X86_RSP, 8, -8, 0);
	struct sfu_rule indexed = frame_rule(0, 0, -16, 0);

	clone.flags = SFU_RULE_CLONE;
	indexed.cfa = deref_of(SFU_X86_RSP, 8);
	indexed.flags = SFU_RULE_INDEXED;
	indexed.cfa_index = 9;
	indexed.cfa_addend = 8;
	indexed.cfa_scale = 8;
	/* That version knew only rbx. */
	clone.saved = sfu_saved_with(sfu_saved_all_lost(SFU_X86_64), 0,
				     SFU_SAVED_SAME);
	indexed.saved = sfu_saved_with_slot(clone.saved, 0, -16);
	EXPECT_TRUE(has_rule(hex, 0, 0x1003, clone));
	EXPECT_TRUE(has_rule(hex, 0, 0x1004, indexed));
}

TEST(extension_version_2)
{
	const char *hex =
		"e2de 03 05 03 00 f8 04 01000000 02000000 22000000 00000000 10000000 53465502"
		"e00f000000000000 08000000 07000000 0080180000 00 06 0200 00 9f 00"
		"00 08 00 00 39 08  04 2e 000c 1000 0000 2700 0800 fb01 0800";
	struct sfu_rule deep = frame_rule(0, 0, -8, 0);

	deep.pointer = (struct sfu_pointer){ { 8 }, SFU_X86_RSP, 1 };
	deep.cfa = deref_of(SFU_POINTER, 8);
	deep.cfa_addend = 16;
	deep.flags = SFU_RULE_DEPTH;
	deep.saved = sfu_saved_with_slot(sfu_saved_with_slot(0, 0, -16), 1, -24);
	EXPECT_TRUE(has_rule(hex, 0, 0x1003, frame_rule(SFU_X86_RSP, 8, -8, 0)));
	EXPECT_TRUE(has_rule(hex, 0, 0x1004, deep));
}

TEST(refusals)
{
	static const struct {
		enum sfu_error error;
		const char *hex;
	} cases[] = {
		{ SFU_OK, V3_FUNCTION "0400 00 00 00" ROWS },
		{ SFU_ERR_EMPTY, "" },
		{ SFU_ERR_EMPTY,
		  "e2de 03 01 03 00 f8 00 00000000 00000000 00000000 00000000 00000000" },
		{ SFU_ERR_TRUNCATED, "e2de 03" },
		{ SFU_ERR_TRUNCATED, V3_FUNCTION "0400 00 00 00 000308" },
		{ SFU_ERR_MAGIC,
		  "dee2 03 01 03 00 f8 00 00000000 00000000 00000000 00000000 00000000" },
		{ SFU_ERR_VERSION,
		  "e2de 04 01 03 00 f8 00 00000000 00000000 00000000 00000000 00000000" },
		{ SFU_ERR_VERSION,
		  "e2de 03 01 03 00 f8 04 00000000 00000000 00000000 00000000 00000000 53465503" },
		{ SFU_ERR_FLAGS,
		  "e2de 01 05 03 00 f8 00 00000000 00000000 00000000 00000000 00000000" },
		{ SFU_ERR_ABI,
		  "e2de 03 01 04 00 00 00 00000000 00000000 00000000 00000000 00000000" },
		{ SFU_ERR_ABI,
		  "e2de 03 01 03 00 00 00 00000000 00000000 00000000 00000000 00000000" },
		{ SFU_ERR_LAYOUT,
		  "e2de 03 01 03 00 f8 00 ffffffff 00000000 00000000 00000000 00000000" },
		{ SFU_ERR_FUNCTION, V3_FUNCTION "0400 03 00 00" ROWS },
		{ SFU_ERR_FUNCTION, V3_FUNCTION "0400 10 00 00" ROWS },
		{ SFU_ERR_FUNCTION, V3_FUNCTION "0400 00 1f 00" ROWS },
		{ SFU_ERR_ROW_COUNT, V3_FUNCTION "0500 00 00 00" ROWS },
		{ SFU_ERR_ROW_ORDER, V3_FUNCTION
		  "0400 00 00 00 000308 040510f0 010410f0 050508f0" },
		{ SFU_ERR_ROW_ORDER, V3_FUNCTION
		  "0400 00 00 00 000308 010510f0 040410f0 070508f0" },
		{ SFU_ERR_ROW, V3_FUNCTION
		  "0400 00 00 00 006308 010510f0 040410f0 050508f0" },
		{ SFU_ERR_ROW, V3_FUNCTION
		  "0400 00 00 00 000708 010510f0 040410f0 050508f0" },
		{ SFU_ERR_ROW, V3_FUNCTION
		  "0100 00 01 00 00043d08 00000000 00000000 000000" },
		{ SFU_ERR_ROW, V3_FUNCTION
		  "0100 00 01 00 00040208 00000000 00000000 000000" },
		{ SFU_ERR_OUTSIDE, V3_HEADER
		  "04000000 14000000 00000000 10000000"
		  "0008000000000000 06000000 00000000 0400 00 00 00" ROWS },
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_EQ(cases[i].error, refusal(cases[i].hex))
	TH_LOG("case %zu", i);
}

static void *allocate_nothing(size_t size)
{
	return NULL;
}

/* These must differ: the module retries only after running out of memory. */
TEST(no_memory_and_over_budget)
{
	struct blob bytes = from_hex(V3_FUNCTION "0400 00 00 00" ROWS);
	struct sfu_allocator allocator = { allocate_nothing, free };
	struct sfu_sframe sframe;
	struct sfu_table *table;

	ASSERT_EQ(SFU_OK, try_table(&bytes, 0, &sframe, &table));
	free(table);
	allocator.limit = 4096;
	EXPECT_EQ(SFU_ERR_NO_MEMORY, sfu_table_build(&sframe, &code_segment, 1,
						     &allocator, &table));
	allocator.limit = 16;
	EXPECT_EQ(SFU_ERR_OVER_BUDGET, sfu_table_build(&sframe, &code_segment,
						       1, &allocator, &table));
	free(bytes.data);
}

TEST_HARNESS_MAIN
