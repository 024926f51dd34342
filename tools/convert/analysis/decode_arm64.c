// SPDX-License-Identifier: GPL-2.0-only
/* What an AArch64 instruction does to the frame and to the flow of control. */
#include "decode.h"

#define MOV_X29_0 0xd280001d
#define MOV_X29_XZR 0xaa1f03fd
#define MOV_X8_SIGRETURN 0xd2801168
#define NOP 0xd503201f

/* In most fields, the number of sp means the zero register instead. */
#define XZR 31

static u32 field(u32 word, u32 low, u32 bits)
{
	return word >> low & ((1u << bits) - 1);
}

static s64 signed_field(u32 word, u32 low, u32 bits)
{
	return (s32)(word << (32 - low - bits)) >> (32 - bits);
}

static struct value get(const struct frame_state *state, u32 reg)
{
	return reg == XZR ? unknown_value : state->registers[reg];
}

static void set(struct frame_state *state, u32 reg, struct value value)
{
	if (reg != XZR)
		frame_set(state, reg, value);
}

static void overwrite(struct frame_state *state, u32 reg)
{
	set(state, reg, unknown_value);
}

struct transfer {
	u32 registers[2], count;
	s64 offset;
	bool load, post_indexed, writes_back, whole_words;
};

static void transfer(struct frame_state *state, u32 word, struct transfer t)
{
	u32 base = field(word, 5, 5), i;
	struct value before = state->registers[base];
	struct value at = value_add(before, t.post_indexed ? 0 : t.offset);
	bool is_vector = field(word, 26, 1);

	for (i = 0; i < t.count && !is_vector; i++) {
		u32 reg = t.registers[i];

		if (t.load)
			set(state, reg,
			    t.whole_words ? frame_read(state, at) :
					    unknown_value);
		else if (t.whole_words)
			frame_write(state, at, get(state, reg));
		at = value_add(at, 8);
	}
	if (t.writes_back)
		frame_set(state, base, value_add(before, t.offset));
}

/* ld1 to ld4 and st1 to st4, in the forms that advance their base register. */
static void transfer_structures(struct frame_state *state, u32 word)
{
	static const u8 nr_vectors[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };
	u32 base = field(word, 5, 5);
	u32 bytes = nr_vectors[field(word, 12, 4)] * (8 << field(word, 30, 1));
	bool is_known = !field(word, 24, 1) && field(word, 16, 5) == XZR;

	frame_set(state, base,
		  is_known ? value_add(state->registers[base], bytes) :
			     unknown_value);
}

/* Assumes the worst of exclusives, atomics, literals and the like. */
static void transfer_other(struct frame_state *state, u32 word)
{
	if ((word & 0xbe800000) == 0x0c800000)
		transfer_structures(state, word);
	if (field(word, 26, 1) ||
	    (word & 0x3fe00c00) == 0x38200800) /* store, register offset */
		return;
	overwrite(state, field(word, 0, 5));
	if ((word & 0x3f000000) == 0x08000000) { /* exclusives */
		overwrite(state, field(word, 10, 5));
		overwrite(state, field(word, 16, 5));
	} else if ((word & 0x3b200c00) == 0x19000400) { /* memory copy, set */
		overwrite(state, field(word, 5, 5));
		overwrite(state, field(word, 16, 5));
	}
}

static void load_or_store(struct frame_state *state, u32 word)
{
	struct transfer t = { { field(word, 0, 5), field(word, 10, 5) }, 1 };
	u32 size = field(word, 30, 2), mode;

	if ((word & 0xfec00000) == 0xf8800000 &&
	    (field(word, 24, 1) || !field(word, 10, 1))) /* prefetch */
		return;
	if ((word & 0x3a000000) == 0x28000000) { /* pairs */
		mode = field(word, 23, 2);
		t.count = 2;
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
	} else {
		transfer_other(state, word);
		return;
	}
	t.whole_words = size == (field(word, 28, 1) ? 3u : 2u);
	t.post_indexed = mode == 1;
	t.writes_back = mode & 1;
	transfer(state, word, t);
}

/* add and sub, in the two forms that can name sp. */
static struct value sum(const struct frame_state *state, u32 word)
{
	struct value from = state->registers[field(word, 5, 5)];
	struct value number = get(state, field(word, 16, 5));
	s64 amount;

	if ((word & 0xbf800000) == 0x91000000)
		amount = field(word, 10, 12) << (field(word, 22, 1) ? 12 : 0);
	else if ((word & 0xbfe0fc00) == 0x8b206000 &&
		 number.base == VALUE_NUMBER)
		amount = number.offset;
	else
		return unknown_value;
	return value_add(from, field(word, 30, 1) ? -amount : amount);
}

static void compute(struct frame_state *state, u32 word)
{
	u32 to = field(word, 0, 5);

	if ((word & 0xffe0ffff) == 0xeb2063ff && /* cmp sp, xN */
	    field(word, 16, 5) != XZR)
		state->compared = field(word, 16, 5) + 1;
	else if ((word & 0x3f000000) == 0x11000000 || /* add, sub immediate */
		 (word & 0x3fe00000) == 0x0b200000) /* add, sub extended */
		frame_set(state, to, sum(state, word));
	else if ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3)
		frame_set(state, to, unknown_value); /* and, orr, eor */
	else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
		set(state, to, get(state, field(word, 16, 5)));
	else if ((word & 0x7fe00000) == 0x52800000) /* movz */
		set(state, to,
		    (struct value){ VALUE_NUMBER, field(word, 5, 16) });
	else if ((word & 0x1fe00000) != 0x1a400000) /* ccmp has no result */
		overwrite(state, to);
}

/* Few floating-point and Neon instructions write a general register. */
static void compute_vector(struct frame_state *state, u32 word)
{
	u32 operation = field(word, 16, 3);
	bool converts = (word & 0x5f20fc00) == 0x1e200000 ||
			(word & 0x5f200000) == 0x1e000000;

	if ((converts && operation != 2 && operation != 3 && operation != 7) ||
	    (word & 0xbfe0ec00) == 0x0e002c00) /* smov, umov */
		overwrite(state, field(word, 0, 5));
}

static void compute_sve(struct frame_state *state, u32 word)
{
	if ((word & 0xffa0f000) == 0x04205000) /* addvl, addpl */
		frame_set(state, field(word, 0, 5), unknown_value);
	else if ((word & 0xfffff000) == 0x04bf5000 || /* rdvl */
		 (word & 0xff20e000) == 0x0420e000 || /* cntb, incb, ... */
		 (word & 0xff3fc000) == 0x25208000 || /* cntp */
		 (word & 0xff38f800) == 0x25288800 || /* incp, ... */
		 (word & 0xff2ee000) == 0x0520a000) /* lasta, clasta, ... */
		overwrite(state, field(word, 0, 5));
}

static struct insn_effect branch(struct frame_state *state, u32 word,
				 u64 address)
{
	struct insn_effect effect = { INSN_NEXT, 4 };

	if ((word & 0x7c000000) == 0x14000000) {
		effect.kind = word >> 31 ? INSN_CALL : INSN_JUMP;
		effect.target = address + 4 * signed_field(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 ||
		   (word & 0x7c000000) == 0x34000000) {
		effect.kind = INSN_BRANCH;
		effect.if_equal = (word & 0xff00001f) == 0x54000000;
		effect.if_unequal = (word & 0xff00001f) == 0x54000001;
		effect.target =
			address +
			4 * signed_field(word, 5,
					 (word & 0x7e000000) == 0x36000000 ?
						 14 :
						 19);
	} else if ((word & 0xfe000000) == 0xd6000000) {
		static const int kinds[4] = { INSN_COMPUTED_JUMP, INSN_CALL,
					      INSN_RETURN, INSN_UNKNOWN };
		u32 reg = field(word, 5, 5);

		effect.kind = kinds[field(word, 21, 2)];
		/* retaa and retab name no register. */
		effect.destination = get(state, reg == XZR ? SFU_ARM64_LR : reg);
	} else if ((word & 0xffe0001f) == 0xd4200000) { /* brk */
		effect.kind = INSN_TRAP;
	} else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
		overwrite(state, 0);
	} else if (word == NOP) {
		effect.kind = INSN_PADDING;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		overwrite(state, field(word, 0, 5));
	}
	return effect;
}

struct insn_effect decode_insn_arm64(u32 word, u64 address,
				     struct frame_state *state)
{
	u32 group = field(word, 25, 4);

	/* Give up on a signal trampoline, which is not a function. */
	if (word == MOV_X8_SIGRETURN || (group < 4 && group != 2))
		return (struct insn_effect){ word ? INSN_UNKNOWN : INSN_TRAP,
					     4 };
	if ((group & 0xe) == 0xa)
		return branch(state, word, address);
	if (group == 2)
		compute_sve(state, word);
	else if ((group & 0x5) == 0x4)
		load_or_store(state, word);
	else if ((group & 0x7) == 0x7)
		compute_vector(state, word);
	else
		compute(state, word);
	return (struct insn_effect){ INSN_NEXT, 4,
				     .clears_fp = word == MOV_X29_0 ||
						  word == MOV_X29_XZR };
}
