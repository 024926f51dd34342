// SPDX-License-Identifier: GPL-2.0-only
/* LuaJIT describes nothing itself, so its interpreter's code has to match. */
#include <string.h>

#include "describe.h"

/* In the x86-64 build with 64-bit references, which is the default of 2.1. */
#define FRAME_STATE 16
#define FRAME_PREVIOUS 32
#define STATE_FRAME 80
#define MAX_INTERPRETER_SIZE 32768

/* push r13 to r8, rdi, rsi and rbp; lea rbp, [rsp + 88] */
static const char exit_handler[] = "\x41\x55\x41\x54\x41\x53\x41\x52\x41\x51"
				   "\x41\x50\x57\x56\x55\x48\x8d\x6c\x24\x58";
/* push rbx, r15 and r14; sub rsp, 40 */
static const char makes_frame[] = "\x53\x41\x57\x41\x56\x48\x83\xec\x28";
/* mov [rbp + STATE_FRAME], rsp */
static const char links_frame[] = "\x48\x89\x65\x50";

static u64 find(struct image *image, u64 from, u64 size, const char *code,
		u32 code_size)
{
	return image_search(image, from, size, code, code_size - 1);
}

bool describe_luajit(struct image *image, u64 symbol,
		     struct description *description)
{
	const struct sfu_segment *text = &image->layout.code[0];
	u64 handler, callback;

	/* On AArch64, traces leave the interpreter's frame pointer alone. */
	if (image->arch != SFU_X86_64) {
		description->runtime.kind = SFU_RUNTIME_NONE;
		return true;
	}
	handler = find(image, text->address, text->size, exit_handler,
		       sizeof(exit_handler));
	callback = find(image, handler, MAX_INTERPRETER_SIZE, makes_frame,
			sizeof(makes_frame));
	if (!handler || !callback ||
	    !find(image,
		  sfu_max(handler, text->address + MAX_INTERPRETER_SIZE) -
			  MAX_INTERPRETER_SIZE,
		  MAX_INTERPRETER_SIZE, links_frame, sizeof(links_frame)))
		return fail(
			&description->refusal,
			"LuaJIT is not supported, unless it is 2.1 with 64-bit references");
	description->runtime.luajit =
		(struct sfu_luajit){ described_address(image, handler - 1),
				     FRAME_STATE, FRAME_PREVIOUS, STATE_FRAME };
	description->trace_helpers = handler;
	description->trace_helpers_size = callback - handler;
	return true;
}

/* The interpreter has one row of CFI, which is wrong for these instructions. */
static const struct sequence {
	const char *code;
	bool is_prologue;
	struct {
		u8 size, cfa;
	} steps[6];
} sequences[] = {
	{ makes_frame, true, { { 1, 16 }, { 2, 24 }, { 2, 32 }, { 4, 40 } } },
	/* push rbp, rbx and r15 */
	{ "\x55\x53\x41\x57", true, { { 1, 8 } } },
	/* pop r14, r15, rbx and rbp */
	{ "\x41\x5e\x41\x5f\x5b\x5d",
	  false,
	  { { 2, 40 }, { 2, 32 }, { 1, 24 }, { 1, 16 }, { 1, 8 } } },
	/* Saves r12 and r13 in 16 more bytes, and jumps to a trace. */
	{ "\x4c\x89\x64\x24\x10\x4c\x89\x6c\x24\x08\xff\xe0",
	  false,
	  { { 12, 96 } } },
};

static void fix_up_sequence(struct row_list *list, u32 at,
			    const struct sequence *sequence,
			    struct sfu_rule rule)
{
	size_t i;

	for (i = 0; sequence->steps[i].size; at += sequence->steps[i++].size) {
		if (sequence->is_prologue) {
			rule = sfu_plain_rule(SFU_X86_64, 0);
			if (sequence->steps[i].cfa >= 16)
				rule.fp = sfu_saved_at(-16);
		}
		rule.cfa.offset = sequence->steps[i].cfa;
		row_list_replace(list, at, at + sequence->steps[i].size, &rule);
	}
}

void fix_up_luajit(struct image *image, const struct description *description,
		   struct row_list *list)
{
	const struct sfu_rule none = { .kind = SFU_RULE_NONE };
	u64 helpers = description->trace_helpers - list->start;
	u64 at, end = list->start + list->size;
	struct sfu_rule rule;
	size_t i;

	if (!description->trace_helpers_size || helpers >= list->size ||
	    list->size > MAX_INTERPRETER_SIZE || list->rows.count != 1)
		return;
	rule = list->rows.items[0].rule;
	for (i = 0; i < ARRAY_SIZE(sequences); i++) {
		const char *code = sequences[i].code;

		for (at = list->start; (at = image_search(image, at, end - at,
							  code, strlen(code)));
		     at++)
			fix_up_sequence(list, at - list->start, &sequences[i],
					rule);
	}
	/* The walker steps through these as it does through a trace. */
	row_list_replace(list, helpers,
			 helpers + description->trace_helpers_size, &none);
}
