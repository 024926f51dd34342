// SPDX-License-Identifier: GPL-2.0-only
/*
 * The rows of a Go function on arm64. A frame has its return address at the
 * bottom, and the caller's x29 just below that, outside the frame.
 */
#include "go_rows.h"

struct pattern {
	u32 bits, mask;
};

/* clang-format off */
static const struct pattern
	push_lr = { 0xf8000ffe, 0xffe00fff },		/* str x30, [sp, #-n]! */
	pop_lr = { 0xf84007fe, 0xffe00fff },		/* ldr x30, [sp], #n */
	load_lr = { 0xf94003fe, 0xffc003ff },		/* ldr x30, [sp, #n] */
	store_lr_ahead = { 0xf900001e, 0xfffffc1f },	/* str x30, [xN] */
	store_record_ahead = { 0xa93ff81d, 0xfffffc1f },/* stp x29, x30, [xN, #-8] */
	store_pair = { 0xa90003e0, 0xffc003e0 },	/* stp xN, xM, [sp, #n] */
	store_fp = { 0xf81f83fd, 0xffffffff },		/* stur x29, [sp, #-8] */
	load_fp = { 0xf85f83fd, 0xffffffff },		/* ldur x29, [sp, #-8] */
	load_record = { 0xa97ffbfd, 0xffffffff },	/* ldp x29, x30, [sp, #-8] */
	set_fp = { 0xd10023fd, 0xffffffff },		/* sub x29, sp, #8 */
	set_sp = { 0x9100001f, 0xfffffc1f },		/* mov sp, xN */
	copy_lr = { 0xaa1e03e0, 0xffffffe0 },		/* mov xN, x30 */
	load_g = { 0xf940001c, 0xffc0001f },		/* ldr x28, [xN, #n] */
	resume_sp = { 0xf94000a0, 0xffffffff },		/* ldr x0, [x5] */
	resume_fp = { 0xf94000bd, 0xffc003ff },		/* ldr x29, [x5, #n] */
	resume_lr = { 0xf94000be, 0xffc003ff },		/* ldr x30, [x5, #n] */
	store_x3_in_g = { 0xf9000383, 0xffc003ff },	/* str x3, [x28, #n] */
	call = { 0x94000000, 0xfc000000 },		/* bl */
	call_register = { 0xd63f0000, 0xfffffc1f },	/* blr */
	jump = { 0x14000000, 0xfc000000 },		/* b */
	jump_register = { 0xd61f0000, 0xffbffc1f },	/* br or ret */
	skip_if_zero = { 0xb4000040, 0xffffffe0 },	/* cbz xN, .+8 */
	system_call = { 0xd4000001, 0xffffffff };
/* clang-format on */

/* A function passes its own return address to morestack in this register. */
#define MORESTACK_LINK 3
#define GOBUF_REGISTER 5
/* What a signal handler pushes, x30 first, to make the interrupted code call. */
#define INJECTED_PUSH 16
#define NOT_FOUND U32_MAX

/* What the instructions so far have done. Slots are distances below the CFA. */
struct scan {
	enum go_role role;
	bool is_assembly;
	bool is_leaf;
	s32 ra_slot, fp_slot; /* 0 if there is none */
	bool ra_ahead, fp_ahead; /* stored at where sp is about to go */
	bool fp_is_set;
	bool left_frame; /* on the way to a return or a tail call */
	bool popped; /* the same, and the frame is gone whatever the depth says */
	struct sfu_location ra; /* where it is while there is no frame */
	u64 saved;
};

static bool is(u32 word, struct pattern pattern)
{
	return (word & pattern.mask) == pattern.bits;
}

static u32 word_at(const struct go_function *function, u32 at)
{
	return at < function->code.count ? sfu_le32(function->code.items + at) :
					   0;
}

/* The offset of the first match after offset @after, or NOT_FOUND. */
static u32 find(const struct go_function *function, u32 after,
		struct pattern pattern)
{
	u64 at;

	for (at = after + 4ull; at < function->code.count; at += 4)
		if (is(word_at(function, at), pattern))
			return at;
	return NOT_FOUND;
}

static s16 field_of(u32 load_or_store)
{
	return 8 * (load_or_store >> 10 & 0xfff);
}

/* The offset in the first load or store that matches in @name, or 0. */
static s16 find_field(const struct go_table *table, const char *name,
		      struct pattern pattern)
{
	struct go_function function = { NULL };
	u32 word = 0;

	if (go_table_find(table, name, &function))
		word = word_at(&function, find(&function, 0, pattern));
	go_function_release(&function);
	return field_of(word);
}

void go_arm64_inspect(const struct go_table *table, struct go_runtime *runtime)
{
	runtime->curg = find_field(table, "runtime.systemstack", load_g);
	runtime->link = find_field(table, "runtime.morestack", store_x3_in_g);
}

/* Only crosscall2 keeps to C's convention. */
static void note_pair(struct scan *scan, u32 word, s32 depth)
{
	s32 offset = ((s32)(word << 10) >> 25) * 8 - depth;
	u32 registers[] = { word & 31, word >> 10 & 31 }, i;

	for (i = 0; i < ARRAY_SIZE(registers); i++, offset += 8) {
		int index = sfu_saved_index(SFU_ARM64, registers[i]);

		if (index >= 0)
			scan->saved =
				sfu_saved_with_slot(scan->saved, index, offset);
		else if (registers[i] == SFU_ARM64_FP)
			scan->fp_slot = -offset;
		else if (registers[i] == SFU_ARM64_LR)
			scan->ra_slot = -offset;
	}
}

static void note_prologue(struct scan *scan, u32 word, s32 depth)
{
	if (!depth && !scan->ra_slot && is(word, push_lr))
		scan->ra_slot = -((s32)(word << 11) >> 23);
	if (!depth && !scan->ra_slot) {
		scan->fp_ahead |= is(word, store_record_ahead);
		scan->ra_ahead |= scan->fp_ahead || is(word, store_lr_ahead);
	}
	if (!scan->fp_slot && is(word, store_fp))
		scan->fp_slot = depth + 8;
	scan->fp_is_set |= scan->fp_slot && is(word, set_fp);
	if (scan->role == GO_CROSSCALL && is(word, store_pair))
		note_pair(scan, word, depth);
}

/* Assembly may make a call without a frame, if it keeps a copy of x30 or none. */
static void note_link(struct scan *scan, u32 word, u32 previous)
{
	/* morestack restores x30, and a call that a check can skip is fatal. */
	bool keeps_lr = previous == (copy_lr.bits | MORESTACK_LINK) ||
			is(previous, skip_if_zero);

	if (is(word, copy_lr) && (word & 31) != MORESTACK_LINK &&
	    (word & 31) < 19)
		scan->ra = sfu_in_register(word & 31, 0);
	else if ((is(word, call) || is(word, call_register)) && !keeps_lr &&
		 scan->ra.base == SFU_BASE_SAME)
		scan->ra.base = SFU_BASE_LOST;
}

static void note_instruction(struct scan *scan, u32 word, u32 previous,
			     s32 depth)
{
	note_prologue(scan, word, depth);
	if (scan->is_assembly && (!depth || !scan->ra_slot))
		note_link(scan, word, previous);
	scan->left_frame |= is(word, load_fp) || is(word, load_record);
	scan->popped |= is(word, pop_lr);
	if (is(word, jump) || is(word, jump_register)) {
		scan->left_frame = false;
		scan->popped = false;
	}
}

static struct sfu_rule make_rule(const struct scan *scan, s32 depth)
{
	struct sfu_rule rule =
		go_plain_rule(SFU_ARM64, scan->popped ? 0 : depth);
	bool framed = rule.cfa.offset > 0;

	rule.ra = framed && scan->ra_slot && !scan->is_leaf ?
			  sfu_saved_at(-scan->ra_slot) :
			  scan->ra;
	if (framed && scan->fp_slot)
		rule.fp = sfu_saved_at(-scan->fp_slot);
	if (framed && scan->fp_is_set && !scan->left_frame &&
	    (scan->role == GO_KEEPS_FP || scan->role == GO_START ||
	     scan->role == GO_ASMCGOCALL))
		rule.cfa = sfu_in_register(SFU_ARM64_FP, scan->fp_slot);
	if (scan->role == GO_CROSSCALL)
		rule.saved = framed ? scan->saved : 0;
	if (scan->role == GO_MORESTACK || scan->role == GO_BEFORE_MORESTACK)
		rule.link = sfu_in_register(MORESTACK_LINK, 0);
	if (depth < 0 || rule.ra.base == SFU_BASE_LOST)
		return (struct sfu_rule){ .kind = SFU_RULE_NONE };
	return rule;
}

/* The interrupted code's sp and x30 lie above what looks like the CFA. */
static struct sfu_rule make_injected_rule(const struct scan *scan, s32 depth,
					  u32 word)
{
	struct sfu_rule rule = make_rule(scan, depth);

	if (depth == -INJECTED_PUSH && is(word, jump_register)) {
		rule = go_plain_rule(SFU_ARM64, 0);
		rule.ra = sfu_in_register(word >> 5 & 31, 0);
		rule.link = sfu_in_register(SFU_ARM64_LR, 0);
	} else if (rule.kind == SFU_RULE_FRAME) {
		rule.cfa.offset += INJECTED_PUSH;
		rule.ra.offset -= sfu_is_saved(&rule.ra) ? INJECTED_PUSH : 0;
		rule.fp.offset -= sfu_is_saved(&rule.fp) ? INJECTED_PUSH : 0;
		rule.link = sfu_saved_at(-INJECTED_PUSH);
	}
	return rule;
}

/*
 * A leaf in assembly saves x30 like any function with a frame, but returns
 * through the register. So it is free to overwrite the slot, and some do.
 */
static bool is_assembly_leaf(const struct go_function *function)
{
	const struct pattern signs[] = { call, call_register, pop_lr, load_lr,
					 load_record };
	size_t i;

	if (!(function->flags & GO_ASSEMBLY))
		return false;
	for (i = 0; i < ARRAY_SIZE(signs); i++)
		if (find(function, 0, signs[i]) != NOT_FOUND)
			return false;
	return true;
}

/* Go puts the prologue first, so one pass in order of address is enough. */
static struct scan add_depths(const struct go_function *function,
			      enum go_role role, struct row_list *list)
{
	struct scan scan = { role, function->flags & GO_ASSEMBLY,
			     is_assembly_leaf(function) };
	const struct go_depth *span;
	u32 at = 0, word, previous = 0;
	struct sfu_rule rule;

	vector_for_each(span, &function->depths) {
		if (span->depth > 0 && !scan.ra_slot && scan.ra_ahead) {
			scan.ra_slot = span->depth;
			scan.fp_slot = scan.fp_ahead ? span->depth + 8 : 0;
		}
		for (; at < span->end; at += 4, previous = word) {
			word = word_at(function, at);
			rule = role == GO_INJECTED ?
				       make_injected_rule(&scan, span->depth,
							  word) :
				       make_rule(&scan, span->depth);
			row_list_add(list, at, &rule);
			note_instruction(&scan, word, previous, span->depth);
		}
	}
	return scan;
}

/* The rule of a frame whose CFA is @scan's frame size above a saved sp. */
static struct sfu_rule rule_above_saved_sp(const struct scan *scan)
{
	struct sfu_rule rule = go_plain_rule(SFU_ARM64, 0);

	rule.cfa_addend = scan->ra_slot;
	rule.ra = sfu_saved_at(-scan->ra_slot);
	rule.fp = sfu_saved_at(-scan->fp_slot);
	return rule;
}

static bool follow_systemstack(const struct go_runtime *runtime,
			       const struct go_function *function,
			       const struct scan *scan, struct row_list *list)
{
	u32 away = find(function, 0, set_sp),
	    back = find(function, away, set_sp);
	struct sfu_rule rule = rule_above_saved_sp(scan);

	go_use_curg(runtime, &rule);
	row_list_replace(list, away + 4, back + 4, &rule);
	return runtime->curg && scan->fp_slot && back != NOT_FOUND;
}

/* Stores g at sp, and its stack's top less the old sp above that. */
static bool saves_depth_before(const struct go_function *function, u32 at)
{
	static const u32 words[] = { 0xf90003e4, 0xf9400484, 0xcb020084,
				     0xf90007e4 };
	u32 i;

	for (i = 0; i < ARRAY_SIZE(words); i++)
		if (word_at(function, at - sizeof(words) + 4 * i) != words[i])
			return false;
	return true;
}

/* C need not keep g in its register, and a call back into Go may move the stack. */
static bool follow_asmcgocall(const struct go_runtime *runtime,
			      const struct go_function *function,
			      const struct scan *scan, struct row_list *list)
{
	u32 away = find(function, 0, set_sp);
	u32 into_c = find(function, away, call_register);
	u32 back = find(function, into_c, set_sp);
	u32 end = find(function, back, load_fp);
	struct sfu_rule rule = rule_above_saved_sp(scan), on_sp = rule;

	if (!runtime->curg || !scan->fp_slot || end == NOT_FOUND ||
	    !saves_depth_before(function, into_c))
		return false;
	go_use_curg(runtime, &rule);
	row_list_replace(list, away + 4, into_c, &rule);
	go_use_depth(SFU_ARM64, 0, 8, &rule);
	row_list_replace(list, into_c, back + 4, &rule);
	on_sp.cfa.offset = on_sp.cfa_addend;
	on_sp.cfa_addend = 0;
	row_list_replace(list, back + 4, end + 4, &on_sp);
	return true;
}

/* These have no frame, so their first call overwrites the return address. */
static bool leave_stack(const struct go_function *function,
			const struct sfu_rule *rule, struct row_list *list)
{
	u32 first_call = find(function, 0, call);

	row_list_replace(list, first_call, list->size, rule);
	return first_call != NOT_FOUND;
}

/* Each register comes from the gobuf until it is loaded; the gobuf is then cleared. */
static bool follow_gogo(const struct go_function *function,
			struct row_list *list)
{
	u32 sp_at = find(function, find(function, 0, resume_sp), set_sp);
	u32 fp_at = find(function, sp_at, resume_fp);
	u32 lr_at = find(function, fp_at, resume_lr);
	struct sfu_rule rule = go_resuming_rule(SFU_ARM64, GOBUF_REGISTER);

	rule.cfa = go_field(GOBUF_REGISTER, GO_BUF_SP);
	rule.fp = go_field(GOBUF_REGISTER, field_of(word_at(function, fp_at)));
	rule.link = go_field(GOBUF_REGISTER, field_of(word_at(function, lr_at)));
	if (lr_at == NOT_FOUND || !leave_stack(function, &rule, list))
		return false;
	rule.cfa = sfu_in_register(SFU_ARM64_SP, 0);
	row_list_replace(list, sp_at + 4, list->size, &rule);
	rule.fp = (struct sfu_location){ .base = SFU_BASE_SAME };
	row_list_replace(list, fp_at + 4, list->size, &rule);
	rule.link = sfu_in_register(SFU_ARM64_LR, 0);
	row_list_replace(list, lr_at + 4, list->size, &rule);
	return true;
}

static bool follow_clone(const struct go_function *function,
			 struct row_list *list)
{
	u32 at = find(function, 0, system_call);
	u32 parent_end = find(function, at, jump_register);

	if (parent_end == NOT_FOUND)
		return false;
	go_mark_clone(list, go_plain_rule(SFU_ARM64, 0), at + 4, parent_end + 4);
	return true;
}

bool go_arm64_rows(const struct go_runtime *runtime,
		   const struct go_function *function, enum go_role role,
		   struct row_list *list)
{
	struct sfu_rule suspended = go_suspended_rule(runtime);
	struct scan scan = add_depths(function, role, list);

	switch (role) {
	case GO_SYSTEMSTACK:
		return follow_systemstack(runtime, function, &scan, list);
	case GO_ASMCGOCALL:
		return follow_asmcgocall(runtime, function, &scan, list);
	case GO_MCALL:
		return runtime->curg && leave_stack(function, &suspended, list);
	case GO_MORESTACK:
		suspended.link = go_in_g(runtime->link);
		return runtime->curg && runtime->link &&
		       leave_stack(function, &suspended, list);
	case GO_GOGO:
		return follow_gogo(function, list);
	case GO_RECOVERY:
		go_lose_g(SFU_ARM64, list, 0);
		return true;
	case GO_CLONE:
		return follow_clone(function, list);
	case GO_START:
	case GO_KEEPS_FP:
		return scan.fp_is_set;
	default:
		return true;
	}
}
