// SPDX-License-Identifier: GPL-2.0-only
/* The rows of a Go function on x86-64. */
#include <string.h>

#include "go_rows.h"

/* What a function has pushed when its frame record is complete. */
#define RECORD_DEPTH 8
#define RECORD_CFA 16

/* In a pattern, a question mark stands for any byte. */
#define MAKE_RECORD "\x55\x48\x89\xe5" /* push %rbp; mov %rsp, %rbp */
#define LOAD_CURG "\x48\x8b\x58\x30\x48\x8b\x83" /* m from g, then n(m) */
#define LOAD_SYSTEM_SP "\x48\x8b\x63\x38" /* mov 56(%rbx), %rsp */
#define LOAD_SYSTEM_SP_VIA_G "\x49\x8b\x66\x38" /* mov 56(%r14), %rsp */
#define LOAD_GOROUTINE_SP "\x48\x8b\x23" /* mov (%rbx), %rsp */
#define LOAD_GOROUTINE_FP "\x48\x8b\x6b?" /* mov n(%rbx), %rbp */
#define LOAD_GOROUTINE_PC "\x48\x8b\x5b\x08" /* mov 8(%rbx), %rbx */
#define GOBUF_REGISTER 3 /* rbx */
/* sub $n, %rsp; and $-16, %rsp */
#define ALIGN_SP "\x48\x83\xec?\x48\x83\xe4\xf0"
#define AND_SIZE 4
/* g to 8(%rsp); its stack's top less the old sp to (%rsp) */
#define SAVE_DEPTH \
	"\x48\x89\x7c\x24\x08\x48\x8b\x7f\x08\x48\x29\xd7\x48\x89\x3c\x24"
#define RESTORE_SP "\x48\x89\xf4" /* mov %rsi, %rsp */
#define POP_AND_RETURN "\x5d\xc3"
/* rbx and r12 to r15, to the five words from sp up */
#define SAVE_C_REGISTERS                                           \
	"\x48\x89\x1c\x24\x4c\x89\x64\x24\x08\x4c\x89\x6c\x24\x10" \
	"\x4c\x89\x74\x24\x18\x4c\x89\x7c\x24\x20"
#define POP_R12 "\x41\x5c"
#define SYSCALL "\x0f\x05"
/* cmp $0, %rax; je child; mov %eax, n(%rsp); ret */
#define PARENT_RETURNS "\x48\x83\xf8?\x74\x05\x89\x44\x24?\xc3"

static bool matches(const struct go_function *function, u32 at,
		    const char *pattern)
{
	for (; *pattern; pattern++, at++)
		if (at >= function->code.count ||
		    (*pattern != '?' &&
		     function->code.items[at] != (u8)*pattern))
			return false;
	return true;
}

/* The offset after the first match at or after @from, or 0. */
static u32 find_end(const struct go_function *function, u32 from,
		    const char *pattern)
{
	for (; from < function->code.count; from++)
		if (matches(function, from, pattern))
			return from + strlen(pattern);
	return 0;
}

void go_x86_inspect(const struct go_table *table, struct go_runtime *runtime)
{
	struct go_function function = { NULL };
	u32 end = 0;

	if (go_table_find(table, "runtime.systemstack", &function))
		end = find_end(&function, 0, LOAD_CURG "????");
	if (end && sfu_le32(function.code.items + end - 4) <= INT16_MAX)
		runtime->curg = sfu_le32(function.code.items + end - 4);
	go_function_release(&function);
}

static struct sfu_rule framed_rule(s32 depth)
{
	struct sfu_rule rule = go_plain_rule(SFU_X86_64, depth);

	rule.fp = sfu_saved_at(-RECORD_CFA);
	return rule;
}

/* Around vfork(), the return address is kept in r12, safe from the child. */
static struct sfu_rule popped_rule(const struct go_function *function, u32 at,
				   s32 depth)
{
	struct sfu_rule rule = go_plain_rule(SFU_X86_64, depth);

	rule.ra = sfu_in_register(12, 0);
	if (depth != -8 || at < 2 || !matches(function, at - 2, POP_R12))
		return (struct sfu_rule){ .kind = SFU_RULE_NONE };
	return rule;
}

/*
 * The offset from which the caller's rbp is saved, or U32_MAX. A function either
 * pushes it, or stores it in the same place after it has made its frame.
 */
static u32 find_fp_save(const struct go_function *function)
{
	const struct go_depth *depths = function->depths.items;
	u32 at = depths[0].end;

	if (function->depths.count < 2 || depths[1].depth < RECORD_DEPTH)
		return U32_MAX;
	if (depths[1].depth == RECORD_DEPTH && matches(function, at - 1, "\x55"))
		return at;
	if (matches(function, at, "\x48\x89\x2c\x24"))
		return at + 4;
	if (matches(function, at, "\x48\x89\x6c\x24?") &&
	    function->code.items[at + 4] == depths[1].depth - 8)
		return at + 5;
	if (matches(function, at, "\x48\x89\xac\x24????") &&
	    (s32)sfu_le32(function->code.items + at + 4) == depths[1].depth - 8)
		return at + 8;
	return U32_MAX;
}

/* From offset @fp_from on, a function that has a frame gets its CFA from rbp. */
static void add_depths(const struct go_function *function, u32 fp_from,
		       struct row_list *list)
{
	u32 start = 0, saved_from = find_fp_save(function);
	const struct go_depth *span;
	struct sfu_rule rule;

	vector_for_each(span, &function->depths) {
		rule = span->depth < 0 ?
			       popped_rule(function, start, span->depth) :
			       go_plain_rule(SFU_X86_64, span->depth);
		row_list_add(list, start, &rule);
		if (span->depth > 0 && saved_from < span->end) {
			rule = framed_rule(span->depth);
			row_list_add(list, sfu_max(start, saved_from), &rule);
		}
		if (span->depth > 0 && fp_from < span->end) {
			rule.cfa = sfu_in_register(SFU_X86_RBP, RECORD_CFA);
			row_list_add(list, sfu_max(start, fp_from), &rule);
		}
		start = span->end;
	}
}

static bool add_depths_by_fp(const struct go_function *function,
			     struct row_list *list)
{
	u32 saved_from = find_fp_save(function);

	if (saved_from == U32_MAX ||
	    !matches(function, saved_from - 1, MAKE_RECORD))
		return false;
	add_depths(function, saved_from - 1 + strlen(MAKE_RECORD), list);
	return true;
}

/* If C calls back into Go, the stack may move, and rbp then points at the old one. */
static bool follow_asmcgocall(const struct go_function *function,
			      struct row_list *list)
{
	u32 saved = find_end(function, 0, SAVE_DEPTH);
	u32 back = find_end(function, saved, RESTORE_SP);
	u32 end = find_end(function, back, POP_AND_RETURN);
	struct sfu_rule rule = framed_rule(RECORD_DEPTH);

	if (!saved || !back || !end || !add_depths_by_fp(function, list))
		return false;
	row_list_replace(list, back, end - 1, &rule);
	go_use_depth(SFU_X86_64, 8, 0, &rule);
	rule.cfa_addend = RECORD_CFA;
	row_list_replace(list, saved, back, &rule);
	return true;
}

/* Gives @rule to everything from offset @switched on. */
static bool leave_stack(const struct go_function *function, u32 switched,
			struct sfu_rule rule, struct row_list *list)
{
	add_depths(function, U32_MAX, list);
	row_list_replace(list, switched, list->size, &rule);
	return switched;
}

static bool follow_gogo(const struct go_function *function,
			struct row_list *list)
{
	u32 has_sp = find_end(function, 0, LOAD_GOROUTINE_SP);
	u32 has_fp = find_end(function, has_sp, LOAD_GOROUTINE_FP);
	u32 has_pc = find_end(function, has_fp, LOAD_GOROUTINE_PC);
	struct sfu_rule rule = go_resuming_rule(SFU_X86_64, GOBUF_REGISTER);

	if (!has_sp || !has_fp || !has_pc)
		return false;
	rule.fp = go_field(GOBUF_REGISTER, function->code.items[has_fp - 1]);
	leave_stack(function, has_sp, rule, list);
	rule.fp = (struct sfu_location){ .base = SFU_BASE_SAME };
	row_list_replace(list, has_fp, has_pc, &rule);
	rule = go_plain_rule(SFU_X86_64, -8);
	rule.ra = sfu_in_register(GOBUF_REGISTER, 0);
	row_list_replace(list, has_pc, list->size, &rule);
	return true;
}

/* The offset of the first "mov %reg, n(%reg)" that could set a g's sp, or 0. */
static u32 find_sp_store(const struct go_function *function)
{
	const u8 *code = function->code.items;
	u32 at;

	for (at = 0; at + 4 <= function->code.count; at++)
		if ((code[at] & 0xfa) == 0x48 && code[at + 1] == 0x89 &&
		    code[at + 2] >> 6 == 1 && (code[at + 2] & 7) != 4 &&
		    code[at + 3] == GO_G_SP)
			return at;
	return 0;
}

/* After a call from C, sp is 8 modulo 16, so aligning it moves it a known way. */
static bool follow_start(const struct go_runtime *runtime,
			 const struct go_function *function,
			 struct row_list *list)
{
	const struct sfu_rule outermost = { .kind = SFU_RULE_OUTERMOST };
	u32 aligned = find_end(function, 0, ALIGN_SP), size;
	struct sfu_rule rule;
	size_t i;

	if (!runtime->started_by_c || !aligned || aligned == list->size) {
		row_list_add(list, 0, &outermost);
		return true;
	}
	size = function->code.items[aligned - AND_SIZE - 1];
	add_depths(function, U32_MAX, list);
	rule = go_plain_rule(SFU_X86_64, size);
	row_list_replace(list, aligned - AND_SIZE, aligned, &rule);
	for (i = row_list_split(list, aligned); i < list->rows.count; i++)
		if (list->rows.items[i].rule.kind == SFU_RULE_FRAME)
			list->rows.items[i].rule.cfa.offset +=
				((size + 8 + 15) & -16) - 8;
	return true;
}

static void note_c_registers(const struct go_function *function,
			     struct row_list *list)
{
	u32 i, from = find_end(function, 0, SAVE_C_REGISTERS);
	s32 cfa = INT32_MAX;
	struct sfu_row *row;
	u64 saved = 0;

	/* The registers keep their values until the frame grows again, for the call. */
	vector_for_each(row, &list->rows) {
		if (row->rule.kind != SFU_RULE_FRAME)
			continue;
		if (row->start < from)
			cfa = row->rule.cfa.offset;
		else if (row->rule.cfa.offset >= cfa)
			for (i = 0; i < sfu_nr_saved(SFU_X86_64); i++)
				saved = sfu_saved_with_slot(saved, i,
							    8 * (s64)i - cfa);
		else
			saved = 0;
		row->rule.saved = from ? saved : sfu_saved_all_lost(SFU_X86_64);
	}
}

static bool follow_clone(const struct go_function *function,
			 struct row_list *list)
{
	u32 child = find_end(function, 0, SYSCALL PARENT_RETURNS);

	if (!child)
		return false;
	add_depths(function, U32_MAX, list);
	go_mark_clone(list, go_plain_rule(SFU_X86_64, 0),
		      child - strlen(PARENT_RETURNS), child);
	return true;
}

bool go_x86_rows(const struct go_runtime *runtime,
		 const struct go_function *function, enum go_role role,
		 struct row_list *list)
{
	switch (role) {
	case GO_SYSTEMSTACK:
	case GO_KEEPS_FP:
		return add_depths_by_fp(function, list);
	case GO_ASMCGOCALL:
		return follow_asmcgocall(function, list);
	case GO_MCALL:
	case GO_MORESTACK:
		return runtime->curg &&
		       leave_stack(function,
				   find_end(function, 0, LOAD_SYSTEM_SP) ?:
					   find_end(function, 0,
						    LOAD_SYSTEM_SP_VIA_G),
				   go_suspended_rule(runtime), list);
	case GO_GOGO:
		return follow_gogo(function, list);
	case GO_START:
		return follow_start(runtime, function, list);
	case GO_CLONE:
		return follow_clone(function, list);
	default:
		add_depths(function, U32_MAX, list);
		if (role == GO_CROSSCALL)
			note_c_registers(function, list);
		if (role == GO_RECOVERY)
			go_lose_g(SFU_X86_64, list, find_sp_store(function));
		return true;
	}
}
