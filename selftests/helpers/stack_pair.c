// SPDX-License-Identifier: GPL-2.0-only
/*
 * A frame of the stock walk is true if its address lies in executable memory and
 * follows a call instruction. The walk has gone astray, and nothing more of it
 * counts, from the first address that is not code. None of this uses our walker.
 */
#include <stdio.h>
#include <string.h>

#include "stack_pair.h"

/* The trampoline, the interrupted function and its caller. */
#define SIGNAL_FRAMES 3
#define FRAMES_BEFORE 3
#define FRAMES_AFTER 4

#ifdef __aarch64__
static bool ends_in_call(const u8 code[PAIR_CODE_SIZE])
{
	u32 word = sfu_le32(code + PAIR_CODE_SIZE - 4);

	/* bl, or blr with or without authentication */
	return word >> 26 == 0x25 || (word >> 16 & 0xfeff) == 0xd63f;
}
#else
/* The bytes that an operand takes, from its ModRM byte on. */
static int operand_size(u8 modrm, u8 sib)
{
	static const int displacements[] = { 0, 1, 4 };
	int mode = modrm >> 6, has_sib = (modrm & 7) == 4;

	if (mode == 3)
		return 1;
	if (!mode && ((has_sib ? sib : modrm) & 7) == 5)
		return 5 + has_sib;
	return 1 + has_sib + displacements[mode];
}

static bool ends_in_call(const u8 code[PAIR_CODE_SIZE])
{
	const u8 *end = code + PAIR_CODE_SIZE, *at;

	for (at = code; at + 2 <= end; at++)
		if (at[0] == 0xff && (at[1] & 0x38) == 0x10 &&
		    at + 1 + operand_size(at[1], at + 2 < end ? at[2] : 0) ==
			    end)
			return true;
	return end[-5] == 0xe8;
}
#endif

static bool follows_call(const struct stack_pair *pair,
			 const struct stock_frame *frame)
{
	u8 code[PAIR_CODE_SIZE];

	if (sfu_le64(frame->code))
		return ends_in_call(frame->code);
	/* The page was not present when the sample was taken. */
	return history_read(moment_of(pair), frame->address - sizeof(code),
			    code, sizeof(code)) &&
	       ends_in_call(code);
}

static bool is_identical(const struct stack_pair *pair)
{
	u32 i;

	for (i = 0; i < pair->nr_ours; i++)
		if (pair->ours[i] != pair->stock[i].address)
			return false;
	return pair->nr_ours == pair->nr_stock;
}

/* The true frames that ours lacks, between two frames that both stacks have. */
struct stretch {
	u32 first, count; /* in the stock walk */
	u32 start; /* in ours */
};

static bool is_whole(const struct stack_pair *pair)
{
	u32 last = pair->nr_ours - 1;

	return pair->nr_ours &&
	       history_is_outermost(moment_of(pair), pair->ours[last] - !!last);
}

/* Does a signal handler return, to the vDSO on arm64, at or just before @index? */
static bool is_near_signal(const struct stack_pair *pair, u32 index)
{
	u32 i = index > SIGNAL_FRAMES ? index - SIGNAL_FRAMES : 1;
	const char *name;

	for (; i <= index && i < pair->nr_ours; i++) {
		name = history_name(moment_of(pair), pair->ours[i]);
		if (name && !strcmp(name, "[vdso]"))
			return IS_ARM64;
	}
	return false;
}

/*
 * A return address left over from an earlier call looks true. The stock walk finds
 * one in two ways, and then has got no further than ours:
 *
 * - Code without frame pointers has the register pointing at its data. Ours must
 *   then have more frames in the stretch, and be whole according to libdw.
 * - For a signal, the arm64 kernel makes a record of whatever x30 holds.
 */
static bool is_stale(const struct stack_pair *pair, struct stretch stretch,
		     u32 end)
{
	return (end - stretch.start > stretch.count && is_whole(pair)) ||
	       (stretch.count == 1 && is_near_signal(pair, stretch.start));
}

/* Our frames in the stretch stop before @end. */
static void end_stretch(const struct stack_pair *pair, struct stretch stretch,
			u32 end, struct comparison *result)
{
	if (!stretch.count || result->missing)
		return;
	if (is_stale(pair, stretch, end)) {
		result->stale = true;
	} else {
		result->missing = stretch.first;
		result->missing_at = stretch.start;
	}
}

/* Frame pointers skip callers, so ours may have more frames in between. */
struct comparison pair_compare(const struct stack_pair *pair)
{
	struct comparison result = { .identical = is_identical(pair),
				     .nr_true = 1 };
	struct stretch stretch = { .start = 1 };
	u32 i, found;

	for (i = 1; i < pair->nr_stock; i++) {
		const struct stock_frame *frame = &pair->stock[i];

		if (!history_name(moment_of(pair), frame->address - 1))
			break;
		if (!follows_call(pair, frame))
			continue;
		for (found = stretch.start; found < pair->nr_ours; found++)
			if (pair->ours[found] == frame->address)
				break;
		if (found == pair->nr_ours && pair_go_is_astray(pair, i)) {
			result.stale = true;
			break;
		}
		result.nr_true++;
		if (found < pair->nr_ours) {
			end_stretch(pair, stretch, found, &result);
			stretch = (struct stretch){ .start = found + 1 };
		} else if (!stretch.count++) {
			stretch.first = i;
		}
	}
	/* At the depth limit, ours had no room for the rest. */
	if (pair->nr_ours < PAIR_FRAMES)
		end_stretch(pair, stretch, pair->nr_ours, &result);
	return result;
}

static bool is_shown(u32 index, u32 count, u32 difference)
{
	return !index || index == count - 1 ||
	       (index + FRAMES_BEFORE >= difference &&
		index < difference + FRAMES_AFTER);
}

/* Of each stack: the ends, and the frames around the first difference. */
void pair_print(const struct stack_pair *pair,
		const struct comparison *comparison)
{
	const struct stock_frame *stock = pair->stock;
	u32 i;

	for (i = 0; i < pair->nr_ours; i++)
		if (is_shown(i, pair->nr_ours, comparison->missing_at))
			printf("  ours  %3u  %s\n", i,
			       history_describe(moment_of(pair), pair->ours[i],
						i));
	for (i = 0; i < pair->nr_stock; i++) {
		if (!is_shown(i, pair->nr_stock, comparison->missing))
			continue;
		printf("  stock %3u  %s", i,
		       history_describe(moment_of(pair), stock[i].address, i));
		if (i == comparison->missing)
			printf("  <- missing; its record is at sp%+lld",
			       stock[i].record - pair->sp);
		putchar('\n');
	}
}
