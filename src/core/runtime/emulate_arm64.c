// SPDX-License-Identifier: GPL-2.0-only
/* What an AArch64 instruction does to the emulator. */
#include "emulate.h"

#define CALLER_SAVED (0x7ffff | 1u << SFU_ARM64_LR)
#define ZR 31 /* is sp where an address is meant */

#define FIELD(word, low, bits) ((word) >> (low) & ((1u << (bits)) - 1))
#define SIGNED_FIELD(word, low, bits) \
	((s32)((word) << (32 - (low) - (bits))) >> (32 - (bits)))

static u64 get_or_zero(struct sfu_emulator *e, u8 reg)
{
	return reg == ZR ? 0 : sfu_emulator_get(e, reg);
}

static void set_unless_zr(struct sfu_emulator *e, u8 reg, u64 value)
{
	if (reg != ZR)
		sfu_emulator_set(e, reg, value);
}

static enum sfu_event control(struct sfu_emulator *e, u32 word)
{
	u64 here = e->pc - 4;
	u8 reg = FIELD(word, 5, 5);

	if ((word & 0xfc000000) == 0x14000000) /* b */
		return sfu_emulator_jump(e, here + 4ll * SIGNED_FIELD(word, 0,
								      26));
	if ((word & 0xff00001e) == 0x5400000e) /* b.al */
		return sfu_emulator_jump(e, here + 4ll * SIGNED_FIELD(word, 5,
								      19));
	if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* cbz */
		return sfu_emulator_branch(e, here + 4ll * SIGNED_FIELD(word, 5,
									19));
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		return sfu_emulator_branch(e, here + 4ll * SIGNED_FIELD(word, 5,
									14));
	if (word >> 26 == 0x25 ||
	    (word & 0xfffffc1f) == 0xd63f0000) { /* bl, blr */
		sfu_emulator_forget(e, CALLER_SAVED);
		return SFU_EVENT_CALL;
	}
	if ((word & 0xffbffc1f) == 0xd61f0000) { /* br, ret */
		e->pc = get_or_zero(e, reg);
		return word & 1 << 22 || reg == SFU_ARM64_LR ?
			       SFU_EVENT_RETURN :
			       SFU_EVENT_JUMP;
	}
	if (word >> 24 != 0xd5)
		return SFU_EVENT_STUCK;
	if (word & 1 << 21) /* mrs */
		set_unless_zr(e, FIELD(word, 0, 5), SFU_UNKNOWN);
	return SFU_EVENT_NEXT;
}

/* Only whole general registers are followed. */
static void transfer(struct sfu_emulator *e, u32 word, u8 reg, u64 address,
		     bool loads, bool whole)
{
	if (word & 1 << 26)
		return;
	if (loads)
		set_unless_zr(e, reg,
			      whole ? sfu_emulator_load(e, address) :
				      SFU_UNKNOWN);
	else if (whole)
		sfu_emulator_store(e, address, get_or_zero(e, reg));
}

/* @mode is 1 for a post-index and 3 for a pre-index. */
static u64 address_of(struct sfu_emulator *e, u32 word, u8 mode, s64 offset)
{
	u64 base = sfu_emulator_get(e, FIELD(word, 5, 5));

	if (mode & 1)
		sfu_emulator_set(e, FIELD(word, 5, 5), sfu_plus(base, offset));
	return sfu_plus(base, mode == 1 ? 0 : offset);
}

static void transfer_pair(struct sfu_emulator *e, u32 word)
{
	u32 size = 4 << (word >> (word & 1 << 26 ? 30 : 31));
	u64 address = address_of(e, word, FIELD(word, 23, 2),
				 (s64)size * SIGNED_FIELD(word, 15, 7));
	bool loads = word & 1 << 22;

	transfer(e, word, FIELD(word, 0, 5), address, loads, size == 8);
	transfer(e, word, FIELD(word, 10, 5), sfu_plus(address, size), loads,
		 size == 8);
}

static void transfer_one(struct sfu_emulator *e, u32 word)
{
	bool whole = word >> 30 == 3, loads = FIELD(word, 22, 2);
	u64 address = SFU_UNKNOWN;

	if (whole && FIELD(word, 22, 2) == 2) /* prfm */
		return;
	if (word & 1 << 24)
		address = address_of(e, word, 0, 8 * FIELD(word, 10, 12));
	else if (!(word & 1 << 21))
		address = address_of(e, word, FIELD(word, 10, 2),
				     SIGNED_FIELD(word, 12, 9));
	transfer(e, word, FIELD(word, 0, 5), address, loads, whole);
}

/* ld1 and its like, with a post-index. Code saves vector registers with them. */
static void transfer_vectors(struct sfu_emulator *e, u32 word)
{
	static const u8 counts[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };

	if (FIELD(word, 16, 5) == ZR && !(word & 1 << 24))
		address_of(e, word, 1,
			   counts[FIELD(word, 12, 4)] *
				   (word & 1 << 30 ? 16 : 8));
	else
		sfu_emulator_set(e, FIELD(word, 5, 5), SFU_UNKNOWN);
}

static void access_memory(struct sfu_emulator *e, u32 word)
{
	if (FIELD(word, 28, 2) == 2)
		transfer_pair(e, word);
	else if (FIELD(word, 28, 2) == 3)
		transfer_one(e, word);
	else if ((word & 0xbe800000) == 0x0c800000)
		transfer_vectors(e, word);
	else if (word &
		 (1 << 22 | 1 << 28)) /* an acquiring load, or a literal */
		transfer(e, word, FIELD(word, 0, 5), SFU_UNKNOWN, true, false);
}

static void compute(struct sfu_emulator *e, u32 word)
{
	u8 to = FIELD(word, 0, 5), from = FIELD(word, 5, 5), shift;
	s64 immediate = FIELD(word, 10, 12) << (word & 1 << 22 ? 12 : 0);
	u64 value;

	if ((word & 0xbf800000) == 0x91000000) { /* add, sub */
		value = sfu_emulator_get(e, from);
		sfu_emulator_set(e, to,
				 sfu_plus(value, word & 1 << 30 ? -immediate :
								  immediate));
	} else if ((word & 0xfffffc00) == 0x927cec00) { /* and with -16 */
		value = get_or_zero(e, from);
		sfu_emulator_set(e, to,
				 value == SFU_UNKNOWN ? value : value & -16ull);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
		set_unless_zr(e, to, get_or_zero(e, FIELD(word, 16, 5)));
	} else if ((word & 0xdf800000) == 0xd2800000) { /* movz, movk */
		value = word & 1 << 29 ? get_or_zero(e, to) : 0;
		shift = 16 * FIELD(word, 21, 2);
		if (value != SFU_UNKNOWN)
			value = (value & ~(0xffffull << shift)) |
				(u64)FIELD(word, 5, 16) << shift;
		set_unless_zr(e, to, value);
	} else if ((word & 0xbfe00000) == 0x8b200000 ||
		   (word & 0xff800000) == 0x92000000) { /* these can write sp */
		sfu_emulator_set(e, to, SFU_UNKNOWN);
	} else {
		set_unless_zr(e, to, SFU_UNKNOWN);
	}
}

enum sfu_event sfu_emulate_arm64(struct sfu_emulator *e, u32 word)
{
	u8 group = FIELD(word, 25, 4);

	e->pc += 4;
	if ((group & 14) == 10)
		return control(e, word);
	if ((group & 5) == 4)
		access_memory(e, word);
	else if ((group & 14) == 8 || (group & 7) == 5)
		compute(e, word);
	else if ((word & 0xffa0f800) == 0x04205000) /* SVE's addvl */
		sfu_emulator_set(e, FIELD(word, 0, 5), SFU_UNKNOWN);
	return group < 2 ? SFU_EVENT_STUCK : SFU_EVENT_NEXT;
}
