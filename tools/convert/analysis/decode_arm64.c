// SPDX-License-Identifier: GPL-2.0-only
/* What an AArch64 instruction does to sp, x29, x30 and the flow of control. */
#include "decode.h"

#define MOV_X29_0 0xd280001d
#define MOV_X29_XZR 0xaa1f03fd
#define MOV_X8_SIGRETURN 0xd2801168
#define NOP 0xd503201f

static u32 field(u32 word, u32 low, u32 bits)
{
	return word >> low & ((1u << bits) - 1);
}

static s64 signed_field(u32 word, u32 low, u32 bits)
{
	return (s32)(word << (32 - low - bits)) >> (32 - bits);
}

static int slot_of(u32 reg)
{
	if (reg == SFU_ARM64_FP)
		return SLOT_FP;
	return reg == SFU_ARM64_LR ? SLOT_RA : -1;
}

static void overwrite(struct frame_state *state, u32 reg)
{
	if (slot_of(reg) >= 0)
		frame_overwrite(state, slot_of(reg));
}

static s32 distance_of(const struct frame_state *state, u32 reg)
{
	if (reg == SFU_ARM64_SP)
		return state->sp;
	return reg == SFU_ARM64_FP ? state->fp : UNKNOWN_DISTANCE;
}

static void set_distance(struct frame_state *state, u32 reg, s32 distance)
{
	overwrite(state, reg);
	if (reg == SFU_ARM64_SP)
		state->sp = distance;
	else if (reg == SFU_ARM64_FP)
		state->fp = distance;
}

struct transfer {
	u32 first, second; /* second is 31 unless it is a pair */
	s64 offset;
	bool load, post_indexed, writes_back, whole_words;
};

static void transfer(struct frame_state *state, u32 word, struct transfer t)
{
	u32 base = field(word, 5, 5), i;
	s32 before = distance_of(state, base);
	s32 at = distance_add(before, t.post_indexed ? 0 : -t.offset);
	bool is_vector = field(word, 26, 1);

	for (i = 0; i < 2 && !is_vector; i++, at = distance_add(at, -8)) {
		int slot = slot_of(i ? t.second : t.first);

		if (slot >= 0 && t.load)
			frame_restore(state, slot, t.whole_words ? at : 0);
		else if (slot >= 0 && t.whole_words)
			frame_save(state, slot, at);
	}
	if (t.writes_back)
		set_distance(state, base, distance_add(before, -t.offset));
}

static void load_or_store(struct frame_state *state, u32 word)
{
	struct transfer t = { .first = field(word, 0, 5), .second = 31 };
	u32 size = field(word, 30, 2), mode;

	if ((word & 0x3a000000) == 0x28000000) { /* pairs */
		mode = field(word, 23, 2);
		t.second = field(word, 10, 5);
		t.load = field(word, 22, 1);
		t.offset = signed_field(word, 15, 7) *
			   (4 << (field(word, 26, 1) ? size : size >> 1));
	} else if ((word & 0x3b200000) == 0x38000000) { /* unscaled, indexed */
		mode = field(word, 10, 2);
		t.load = field(word, 22, 2);
		t.offset = signed_field(word, 12, 9);
	} else if ((word & 0x3b000000) == 0x39000000) { /* scaled */
		mode = 0;
		t.load = field(word, 22, 2);
		t.offset = field(word, 10, 12) << size;
	} else { /* exclusives, atomics, literals: assume the worst */
		if (!field(word, 26, 1))
			overwrite(state, t.first);
		return;
	}
	t.whole_words = size == (field(word, 28, 1) ? 3u : 2u);
	t.post_indexed = mode == 1;
	t.writes_back = mode & 1;
	transfer(state, word, t);
}

static void compute(struct frame_state *state, u32 word)
{
	u32 to = field(word, 0, 5);
	s64 amount = field(word, 10, 12) << (field(word, 22, 1) ? 12 : 0);

	if (word == MOV_X29_0 || word == MOV_X29_XZR)
		frame_clear_fp(state);
	else if ((word & 0xbf800000) == 0x91000000) /* add, sub immediate */
		set_distance(state, to,
			     distance_add(distance_of(state, field(word, 5, 5)),
					  field(word, 30, 1) ? amount :
							       -amount));
	else if ((word & 0x3fe00000) == 0x0b200000 || /* add, sub extended */
		 ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3))
		set_distance(state, to, UNKNOWN_DISTANCE);
	else
		overwrite(state, to);
}

static struct insn_effect branch(struct frame_state *state, u32 word,
				 u64 address)
{
	struct insn_effect effect = { INSN_NEXT, 4, 0 };

	if ((word & 0x7c000000) == 0x14000000) {
		effect.kind = word >> 31 ? INSN_CALL : INSN_JUMP;
		effect.target = address + 4 * signed_field(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 ||
		   (word & 0x7c000000) == 0x34000000) {
		effect.kind = INSN_BRANCH;
		effect.target =
			address +
			4 * signed_field(word, 5,
					 (word & 0x7e000000) == 0x36000000 ?
						 14 :
						 19);
	} else if ((word & 0xfe000000) == 0xd6000000) {
		static const int kinds[4] = { INSN_COMPUTED_JUMP, INSN_CALL,
					      INSN_RETURN, INSN_UNKNOWN };

		effect.kind = kinds[field(word, 21, 2)];
	} else if ((word & 0xffe0001f) == 0xd4200000) { /* brk */
		effect.kind = INSN_TRAP;
	} else if (word == NOP) {
		effect.kind = INSN_PADDING;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		overwrite(state, field(word, 0, 5));
	}
	if (effect.kind == INSN_CALL)
		frame_overwrite(state, SLOT_RA);
	return effect;
}

struct insn_effect decode_insn_arm64(u32 word, u64 address,
				     struct frame_state *state)
{
	u32 group = field(word, 25, 4);

	/*
	 * Give up on signal trampolines, and on SVE, which can move sp by
	 * amounts that we do not track.
	 */
	if (word == MOV_X8_SIGRETURN || group < 4)
		return (struct insn_effect){ word ? INSN_UNKNOWN : INSN_TRAP, 4,
					     0 };
	if ((group & 0xe) == 0xa)
		return branch(state, word, address);
	if ((group & 0x5) == 0x4)
		load_or_store(state, word);
	else if ((group & 0x7) != 0x7)
		compute(state, word);
	return (struct insn_effect){ INSN_NEXT, 4, 0 };
}
