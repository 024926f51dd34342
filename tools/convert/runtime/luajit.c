// SPDX-License-Identifier: GPL-2.0-only
/* LuaJIT describes nothing itself, so its interpreter's code has to match. */
#include "description.h"

/* In the x86-64 build with 64-bit references, which is the default of 2.1. */
#define FRAME_STATE 16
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
				     FRAME_STATE, STATE_FRAME };
	/* The code in between runs on a trace's stack, with the interpreter's CFI. */
	description->wrong_cfi = handler;
	description->wrong_cfi_size = callback - handler;
	return true;
}
