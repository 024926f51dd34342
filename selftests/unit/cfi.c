// SPDX-License-Identifier: GPL-2.0-only
/* CFI of the forms that compilers write for SVE, and runtimes for their stacks. */
#include "cfi/cfi.h"
#include "helpers.h"

/* Runs @hex for a function of 16 bytes, and returns the rule that it ends with. */
static struct sfu_rule last_rule(enum sfu_arch arch, const char *hex)
{
	struct cfi_cie cie = { arch, 1, -8,
			       arch == SFU_X86_64 ? SFU_X86_RIP : SFU_ARM64_LR };
	struct blob initial =
		from_hex(arch == SFU_X86_64 ? "0c 07 08 90 01" : "0c 1f 00");
	struct row_list list = { CODE, 16 };
	struct blob program = from_hex(hex);
	struct sfu_rule rule = no_rule;

	if (cfi_execute(&cie, cursor_over(initial.data, initial.size, 0), NULL,
			NULL) &&
	    cfi_execute(&cie, cursor_over(program.data, program.size, 0), NULL,
			&list))
		rule = list.rows.items[list.rows.count - 1].rule;
	free(list.rows.items);
	free(initial.data);
	free(program.data);
	return rule;
}

#define EXPECT_RULE(expected, arch, hex)                            \
	do {                                                        \
		const struct sfu_rule found = last_rule(arch, hex); \
                                                                    \
		EXPECT_TRUE(sfu_rule_equal(&(expected), &found));   \
	} while (0)

TEST(vector_length_in_the_cfa)
{
	struct sfu_rule rule = frame_rule(SFU_ARM64_SP, 32, 0, 0);

	rule.flags = SFU_RULE_INDEXED;
	rule.cfa_index = SFU_ARM64_VG;
	rule.cfa_scale = 24;
	/* GCC's order of operands, and then Clang's. */
	EXPECT_RULE(rule, SFU_ARM64, "0f 0a 8f00 922e00 48 1e 2320 22");
	EXPECT_RULE(rule, SFU_ARM64, "0f 0c 8f00 1120 22 1118 922e00 1e 22");
	/* A probing loop kept the CFA in x11 before the expression. */
	rule = frame_rule(SFU_ARM64_SP, 16, 0, 0);
	EXPECT_RULE(rule, SFU_ARM64,
		    "0d 0b 0f 08 8f00 922e00 38 1e 22 44 0e 10");
}

TEST(cfa_behind_several_loads)
{
	struct sfu_rule rule = frame_rule(0, 0, -8, 0);

	rule.pointer = (struct sfu_pointer){ { 56 }, SFU_X86_RSP, 1 };
	rule.cfa = deref_of(SFU_POINTER, 24);
	rule.cfa_addend = 8;
	EXPECT_RULE(rule, SFU_X86_64, "0f 08 7738 06 2318 06 2308");
	EXPECT_RULE(no_rule, SFU_X86_64, "0f 06 7738 06 06 06 06");
}

TEST(sp_moves_under_a_saved_cfa)
{
	struct sfu_rule rule = frame_rule(0, 0, -8, 0);

	rule.cfa = deref_of(SFU_X86_RSP, 32);
	EXPECT_RULE(rule, SFU_X86_64, "0f 03 7710 06 44 0e 18");
}

TEST(saved_registers_in_a_large_frame)
{
	struct sfu_rule rule = last_rule(SFU_ARM64, "93 e807 9c df07 94 02");

	EXPECT_EQ(-8000, sfu_saved_offset(rule.saved, 0));
	EXPECT_EQ(-7928, sfu_saved_offset(rule.saved, 9));
	/* This one is too far from the others. */
	EXPECT_EQ(SFU_SAVED_LOST, sfu_saved_field(rule.saved, 1));
	EXPECT_EQ(0, last_rule(SFU_ARM64, "93 e807 44 d3").saved);
}

TEST_HARNESS_MAIN
