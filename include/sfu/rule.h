/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * A rule says how to find the caller's frame from one code address. It locates
 * the CFA (canonical frame address: the caller's sp), the return address (RA)
 * and the caller's frame pointer.
 */
#ifndef _SFU_RULE_H
#define _SFU_RULE_H

#include <sfu/saved.h>

enum sfu_rule_kind {
	SFU_RULE_NONE,
	SFU_RULE_FRAME,
	SFU_RULE_OUTERMOST,
	SFU_RULE_SIGRETURN, /* the kernel's signal frame is at sp */
};

enum sfu_base {
	SFU_BASE_SAME, /* still in its own register */
	SFU_BASE_CFA,
	SFU_BASE_REGISTER,
	SFU_BASE_LOST,
};

/* The value is base + offset, or what memory holds there if @deref is set. */
struct sfu_location {
	s32 offset;
	u8 base;
	u8 reg;
	u8 deref;
	u8 unused;
};

/*
 * A runtime that switches stacks keeps the way back in its own structures. A
 * rule reaches those through its pointer, which starts as a register and is
 * replaced @loads times by the word at pointer + offset. The rule's locations
 * then name the result as the register SFU_POINTER.
 */
#define SFU_POINTER 63
#define SFU_MAX_LOADS 2

struct sfu_pointer {
	s16 offsets[SFU_MAX_LOADS];
	u8 reg;
	u8 loads; /* 0 if the rule has no pointer */
};

#define SFU_RULE_SIGNED_RA 0x01
/* The next pc was interrupted, so it is not a return address. */
#define SFU_RULE_INTERRUPTED 0x02
#define SFU_RULE_CLONE 0x04 /* outermost if the system call returned 0 */
#define SFU_RULE_INDEXED 0x08 /* the CFA's address adds cfa_scale * cfa_index */
#define SFU_RULE_DEPTH 0x10 /* the CFA is less by the word at sp + depth_at */
#define SFU_RULE_DETACHES 0x20 /* outermost if its pointer is null or lost */

/* Has no padding, and unused fields are zero, so that rules compare as bytes. */
struct sfu_rule {
	struct sfu_location cfa, ra, fp;
	/* The caller's x30, if its own return address is still in there. */
	struct sfu_location link;
	u64 saved; /* see <sfu/saved.h> */
	s32 cfa_addend; /* added after the dereference */
	struct sfu_pointer pointer;
	s16 cfa_scale;
	u8 cfa_index;
	u8 depth_at;
	u8 kind;
	u8 flags;
};

/* True if standard SFrame cannot express @rule, leaving aside rule->saved. */
static __always_inline bool sfu_rule_is_extended(const struct sfu_rule *rule)
{
	return rule->flags & ~(SFU_RULE_SIGNED_RA | SFU_RULE_INTERRUPTED) ||
	       rule->cfa_addend || rule->pointer.loads ||
	       rule->link.base != SFU_BASE_SAME ||
	       rule->fp.base == SFU_BASE_LOST;
}

static __always_inline struct sfu_location sfu_in_register(u8 reg, s32 offset)
{
	return (struct sfu_location){ offset, SFU_BASE_REGISTER, reg, 0, 0 };
}

static __always_inline struct sfu_location sfu_saved_at(s32 cfa_offset)
{
	return (struct sfu_location){ cfa_offset, SFU_BASE_CFA, 0, 1, 0 };
}

static __always_inline bool sfu_is_saved(const struct sfu_location *location)
{
	return location->base == SFU_BASE_CFA && location->deref;
}

static __always_inline bool sfu_is_register(const struct sfu_location *location,
					    u8 reg)
{
	return location->base == SFU_BASE_REGISTER && location->reg == reg &&
	       !location->deref;
}

static __always_inline bool sfu_rule_equal(const struct sfu_rule *a,
					   const struct sfu_rule *b)
{
	return !__builtin_memcmp(a, b, sizeof(*a));
}

/* The rule of code that has pushed @depth bytes and saved nothing. */
static __always_inline struct sfu_rule sfu_plain_rule(enum sfu_arch arch,
						      s32 depth)
{
	struct sfu_rule rule = { .kind = SFU_RULE_FRAME };

	rule.cfa = sfu_in_register(sfu_sp_register(arch),
				   depth + sfu_call_push(arch));
	if (arch == SFU_X86_64)
		rule.ra = sfu_saved_at(-8);
	return rule;
}

#endif /* _SFU_RULE_H */
