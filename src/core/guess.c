// SPDX-License-Identifier: GPL-2.0-only
/*
 * Steps through code that has no rule, using its instructions and the frame
 * pointer. A frame record is the saved fp and return address that fp points at.
 * A stale frame pointer would silently skip callers, so a record is followed
 * only if it is credible.
 */
#include "walker.h"

/* Further than this from sp, a frame pointer needs more evidence. */
#define NEAR (256 << 10)

#define X86_MOV_RBP_RSP 0xe58948
#define X86_MOV_RBP_RSP_SWAPPED 0xec8b48
#define X86_RET 0xc3
#define X86_NOP 0x90
#define X86_MOV_RAX_SIGRETURN 0x0000000fc0c748ull
#define X86_SYSCALL 0x050f

#define ARM64_MOV_X8_SIGRETURN 0xd2801168
#define ARM64_SVC 0xd4000001
#define ARM64_MOV_X0_X0 0xaa0003e0
#define ARM64_PAIR_MASK 0xffc07fff
#define ARM64_PUSH_RECORD 0xa9807bfd /* stp x29, x30, [sp, #-n]! */
#define ARM64_STORE_RECORD 0xa9007bfd /* stp x29, x30, [sp, #n] */
#define ARM64_ADD_FP_SP 0x910003fd
#define ARM64_SIGN_OR_CHECK_LR 0xd503233f
#define ARM64_RET 0xd65f03c0

/* Returns false if the code cannot be read. */
static bool starts_sigreturn(struct sfu_walker *w, u64 address, bool *match)
{
	u8 code[9];

	if (sfu_env_arch(w->env) == SFU_ARM64) {
		if (!sfu_env_copy(w->env, address, code, 8))
			return false;
		*match = sfu_le32(code) == ARM64_MOV_X8_SIGRETURN &&
			 sfu_le32(code + 4) == ARM64_SVC;
		return true;
	}
	if (!sfu_env_copy(w->env, address, code, 9))
		return false;
	*match = sfu_le64(code) << 8 >> 8 == X86_MOV_RAX_SIGRETURN &&
		 sfu_le16(code + 7) == X86_SYSCALL;
	return true;
}

static bool returns_to_sigreturn(struct sfu_walker *w, u64 pc)
{
	bool match;

	/* The trampoline's page may not be present until a handler returns. */
	return starts_sigreturn(w, pc, &match) ? match :
						 sfu_env_restorer(w->env, pc);
}

bool sfu_at_signal_trampoline(struct sfu_walker *w)
{
	bool x86 = sfu_env_arch(w->env) == SFU_X86_64;
	bool match = false;

	if (returns_to_sigreturn(w, w->pc))
		return true;
	if (!w->interrupted)
		return false;
	/* The pc may be on the trampoline's system call, or just after it. */
	starts_sigreturn(w, w->pc - (x86 ? 7 : 4), &match);
	if (!match)
		starts_sigreturn(w, w->pc - (x86 ? 9 : 8), &match);
	return match;
}

/* Is @code[0] the opcode of an indirect call that is @size bytes long? */
static bool is_x86_indirect_call(const u8 *code, u32 size)
{
	u8 mod = code[1] >> 6, rm = code[1] & 7;
	u32 length = 2;

	if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
		return false;
	if (mod != 3 && rm == 4) {
		if (size < 3)
			return false;
		length++;
		rm = code[2] & 7;
	}
	if (mod == 1)
		length++;
	else if (mod == 2 || (!mod && rm == 5))
		length += 4;
	return length == size;
}

/*
 * Go ends each stack with a return address that follows the opening no-op of
 * an aligned function, so that counts as a call.
 */
static bool ends_in_call(enum sfu_arch arch, const u8 code[8], u64 ra)
{
	u32 size, last = sfu_le32(code + 4);

	if (arch == SFU_ARM64)
		return (last & 0xfc000000) == 0x94000000 ||
		       (last & 0xfefff000) == 0xd63f0000 ||
		       (last == ARM64_MOV_X0_X0 && ra % 16 == 4);
	for (size = 2; size < 8; size++)
		if (is_x86_indirect_call(code + 8 - size, size))
			return true;
	return code[3] == 0xe8 || (code[7] == X86_NOP && ra % 16 == 1);
}

static bool is_near_above(u64 fp, u64 sp)
{
	return !(fp & 7) && fp - sp < NEAR;
}

/*
 * A frame record is credible if two of these hold: it is @near sp, it is
 * @chained to another record just above it, and its return address follows a
 * call.
 *
 * Runtimes forge return addresses, so the call is not checked for a near record
 * that returns into JIT code. Nor is it for a near and chained one, unless the
 * address is aligned like a function pointer.
 */
static bool is_credible(struct sfu_walker *w, u64 ra, bool near, bool chained)
{
	u8 code[8];

	if (!(near || chained) || !sfu_walker_find_code(w, ra))
		return false;
	if (near && (!w->code.is_file || (chained && ra % 16)))
		return true;
	if (near && returns_to_sigreturn(w, ra))
		return true;
	if (ra - w->code.start < sizeof(code) && w->code.size > 1)
		return false;
	if (sfu_env_copy(w->env, ra - sizeof(code), code, sizeof(code)))
		return ends_in_call(sfu_env_arch(w->env), code, ra);
	/* After fork(), the code's pages are not present until first used. */
	if (near && !chained && !w->trace->wants_page)
		w->trace->wants_page = ra - 1;
	return near && chained;
}

/* Reports a missing page only if it is probably stack, and so worth a wait. */
static bool read_record(struct sfu_walker *w, bool on_stack, u64 *next, u64 *ra)
{
	if (on_stack)
		return sfu_walker_read(w, w->fp, next) &&
		       sfu_walker_read(w, w->fp + 8, ra);
	return sfu_env_read(w->env, w->fp, next) &&
	       sfu_env_read(w->env, w->fp + 8, ra);
}

static bool step_by_record(struct sfu_walker *w)
{
	bool near, fp_declared, arm64 = sfu_env_arch(w->env) == SFU_ARM64;
	u64 next, ra;

	if (!sfu_walker_read_fp(w) || !w->fp || w->fp & 7)
		return false;
	fp_declared = w->keeps_fp && w->fp >= w->sp;
	/* Go keeps the record of an AArch64 frame just below sp. */
	near = is_near_above(w->fp, w->sp - (arm64 && !w->sp_inexact ? 8 : 0));
	if (!read_record(w, near || fp_declared, &next, &ra))
		return false;
	ra = sfu_env_strip(w->env, ra);
	if (!fp_declared &&
	    !is_credible(w, ra, near, is_near_above(next, w->fp + 16)))
		return false;
	sfu_walker_return(w, ra, w->fp + 16);
	w->fp = next;
	w->sp_inexact = arm64;
	return true;
}

/*
 * In a prologue or at a return, returns how many bytes the function has pushed.
 * Returns -1 elsewhere, where its frame record should be set up.
 */
static int x86_depth_outside_record(struct sfu_walker *w)
{
	u8 code[5];
	u32 first;

	if (!sfu_env_copy(w->env, w->pc, code, 1))
		return -1;
	if (code[0] == X86_RET)
		return 0;
	if (!sfu_env_copy(w->env, w->pc, code, sizeof(code)))
		return -1;
	first = sfu_le32(code);
	if (first == X86_ENDBR64 && code[4] == X86_PUSH_RBP)
		return 0;
	if (code[0] == X86_PUSH_RBP)
		first >>= 8;
	first &= 0xffffff;
	if (first != X86_MOV_RBP_RSP && first != X86_MOV_RBP_RSP_SWAPPED)
		return -1;
	return code[0] == X86_PUSH_RBP ? 0 : 8;
}

/*
 * The AArch64 form of x86_depth_outside_record(). Sets *@inexact if the depth
 * is unknown, which makes sp only a lower bound.
 */
static int arm64_depth_outside_record(struct sfu_walker *w, bool *inexact)
{
	u32 before, word;
	u8 code[8];

	if (!sfu_env_copy(w->env, w->pc, code + 4, 4))
		return -1;
	word = sfu_le32(code + 4);
	if ((word & ARM64_PAIR_MASK) == ARM64_PUSH_RECORD ||
	    (word & 0xffffff3f) == ARM64_SIGN_OR_CHECK_LR ||
	    word == ARM64_BTI_C || word == ARM64_RET)
		return 0;
	if ((word & ARM64_PAIR_MASK) != ARM64_STORE_RECORD &&
	    (word & 0xffc003ff) != ARM64_ADD_FP_SP)
		return -1;
	before = sfu_env_copy(w->env, w->pc - 4, code, 4) ? sfu_le32(code) : 0;
	if ((before & ARM64_PAIR_MASK) == ARM64_PUSH_RECORD)
		return 8 * (128 - (before >> 15 & 127));
	*inexact = true;
	return 0;
}

/* In a prologue or at a return, fp still belongs to the caller. */
static bool step_outside_record(struct sfu_walker *w)
{
	struct sfu_rule rule;
	bool inexact = false;
	int depth;

	if (sfu_env_arch(w->env) == SFU_ARM64)
		depth = arm64_depth_outside_record(w, &inexact);
	else if (sfu_env_at_entry(w->env, w->pc))
		depth = 0;
	else
		depth = x86_depth_outside_record(w);
	if (depth < 0)
		return false;
	rule = sfu_plain_rule(sfu_env_arch(w->env), depth);
	if (sfu_step_by_rule(w, &rule) != SFU_GO_ON)
		return false;
	w->sp_inexact = inexact;
	return true;
}

bool sfu_step_by_guess(struct sfu_walker *w)
{
	if (!(w->interrupted && step_outside_record(w)) && !step_by_record(w))
		return false;
	w->rbx = SFU_RBX_UNKNOWN;
	w->guessed = true;
	return true;
}
