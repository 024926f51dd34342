/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Where a function keeps its caller's callee-saved registers, other than the
 * frame pointer: rbx and r12 to r15, or x19 to x28. A walk needs them only
 * when some caller keeps its CFA in one.
 *
 * It all fits in one word, called "saved". Its low bits are a base, and above
 * those each register has a field. Apart from the two special values, a field
 * means that the register is at CFA - 8 * (base + field). The base is 0 unless
 * a field needs it, so a function that changes no register has the word 0.
 */
#ifndef _SFU_SAVED_H
#define _SFU_SAVED_H

#include <sfu/arch.h>

#define SFU_MAX_SAVED 10
#define SFU_SAVED_BASE_BITS 14
#define SFU_SAVED_BASE_MASK ((1ull << SFU_SAVED_BASE_BITS) - 1)
#define SFU_SAVED_FIELD_BITS 5

#define SFU_SAVED_SAME 0
#define SFU_SAVED_LOST 31

static __always_inline u32 sfu_nr_saved(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? 5 : SFU_MAX_SAVED;
}

static __always_inline u8 sfu_saved_register(enum sfu_arch arch, u32 index)
{
	if (arch == SFU_ARM64)
		return 19 + index;
	return index ? 11 + index : SFU_X86_RBX;
}

/* Returns -1 if @reg is not one of these registers. */
static __always_inline int sfu_saved_index(enum sfu_arch arch, u64 reg)
{
	if (arch == SFU_ARM64)
		return reg - 19 < SFU_MAX_SAVED ? (int)reg - 19 : -1;
	if (reg == SFU_X86_RBX)
		return 0;
	return reg - 12 < 4 ? (int)reg - 11 : -1;
}

static __always_inline u32 sfu_saved_shift(u32 index)
{
	return SFU_SAVED_BASE_BITS + SFU_SAVED_FIELD_BITS * index;
}

static __always_inline u32 sfu_saved_field(u64 saved, u32 index)
{
	return saved >> sfu_saved_shift(index) & SFU_SAVED_LOST;
}

/* The offset from the CFA of a register that is neither the same nor lost. */
static __always_inline s32 sfu_saved_offset(u64 saved, u32 index)
{
	return -8 * (s32)((saved & SFU_SAVED_BASE_MASK) +
			  sfu_saved_field(saved, index));
}

static __always_inline u64 sfu_saved_all_lost(enum sfu_arch arch)
{
	return ((1ull << SFU_SAVED_FIELD_BITS * sfu_nr_saved(arch)) - 1)
	       << SFU_SAVED_BASE_BITS;
}

static inline bool sfu_saved_has_slots(u64 saved)
{
	u32 i;

	for (i = 0; i < SFU_MAX_SAVED; i++)
		if (sfu_saved_field(saved, i) % SFU_SAVED_LOST)
			return true;
	return false;
}

/* @field is SFU_SAVED_SAME or SFU_SAVED_LOST. */
static __always_inline u64 sfu_saved_with(u64 saved, u32 index, u64 field)
{
	saved &= ~((u64)SFU_SAVED_LOST << sfu_saved_shift(index));
	if (saved & SFU_SAVED_BASE_MASK && !sfu_saved_has_slots(saved))
		saved &= ~SFU_SAVED_BASE_MASK;
	return saved | field << sfu_saved_shift(index);
}

/* Puts a register at CFA + @offset. It is lost if the word cannot say that. */
static __always_inline u64 sfu_saved_with_slot(u64 saved, u32 index, s64 offset)
{
	u64 slot = -(u64)offset / 8, field;

	saved = sfu_saved_with(saved, index, SFU_SAVED_SAME);
	/* The first slot of a large frame leaves room on both sides of it. */
	if (slot >= SFU_SAVED_LOST && slot <= SFU_SAVED_BASE_MASK &&
	    !(offset % 8) && !sfu_saved_has_slots(saved))
		saved |= slot - SFU_SAVED_LOST / 2;
	field = slot - (saved & SFU_SAVED_BASE_MASK);
	if (offset % 8 || !field || field > SFU_SAVED_LOST)
		field = SFU_SAVED_LOST;
	return saved | field << sfu_saved_shift(index);
}

/* The bits of the parts in @mask: bit 0 is the base, and bit 1 the first field. */
static __always_inline u64 sfu_saved_bits(u32 mask)
{
	u64 bits = mask & 1 ? SFU_SAVED_BASE_MASK : 0;
	u32 i;

	for (i = 0; i < SFU_MAX_SAVED && (mask >>= 1); i++)
		bits |= (u64)(mask & 1) * SFU_SAVED_LOST << sfu_saved_shift(i);
	return bits;
}

#endif /* _SFU_SAVED_H */
