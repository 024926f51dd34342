// SPDX-License-Identifier: GPL-2.0-only
/*
 * Steps through code that has no rule, by its instructions and the frame
 * pointer. A leftover frame pointer silently skips callers, so a record is
 * followed only if it is credible.
 */
#include "walker.h"

/* Further than this from sp, a frame pointer needs more evidence. */
#define NEAR (256 << 10)

#define X86_ENDBR64 0xfa1e0ff3
#define X86_PUSH_RBP 0x55
#define X86_MOV_RBP_RSP 0xe58948
#define X86_MOV_RBP_RSP_SWAPPED 0xec8b48
#define X86_RET 0xc3
#define X86_NOP 0x90
#define X86_MOV_RAX_SIGRETURN 0x0000000fc0c748ull
#define X86_SYSCALL 0x050f

#define ARM64_MOV_X8_SIGRETURN 0xd2801168
#define ARM64_SVC 0xd4000001
#define ARM64_MOV_X0_X0 0xaa0003e0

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

	/* The trampoline's page is first touched when a handler returns. */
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
	/* On its system call instruction, or inside that call. */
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
static bool follows_call(struct sfu_walker *w, u64 ra)
{
	u8 code[8];
	u32 size, last;

	if (!sfu_env_copy(w->env, ra - sizeof(code), code, sizeof(code)))
		return false;
	if (sfu_env_arch(w->env) == SFU_ARM64) {
		last = sfu_le32(code + 4);
		return (last & 0xfc000000) == 0x94000000 ||
		       (last & 0xfefff000) == 0xd63f0000 ||
		       (last == ARM64_MOV_X0_X0 && ra % 16 == 4);
	}
	for (size = 2; size < sizeof(code); size++)
		if (is_x86_indirect_call(code + sizeof(code) - size, size))
			return true;
	return code[3] == 0xe8 || (code[7] == X86_NOP && ra % 16 == 1);
}

static bool is_near_above(u64 fp, u64 sp)
{
	return !(fp & 7) && fp - sp < NEAR;
}

static bool step_by_record(struct sfu_walker *w)
{
	bool arm64 = sfu_env_arch(w->env) == SFU_ARM64;
	bool near, chained;
	u64 next, ra;

	if (!sfu_walker_load_fp(w) || !w->fp || w->fp & 7)
		return false;
	/* Go keeps the record of an AArch64 frame just below sp. */
	near = is_near_above(w->fp, w->sp - (arm64 && !w->sp_inexact ? 8 : 0));
	/* Only a page that is likely to be stack is worth waiting for. */
	if (near ? !sfu_walker_read(w, w->fp, &next) ||
			    !sfu_walker_read(w, w->fp + 8, &ra) :
		   !sfu_env_read(w->env, w->fp, &next) ||
			    !sfu_env_read(w->env, w->fp + 8, &ra))
		return false;
	ra = sfu_env_strip(w->env, ra);
	if (!sfu_walker_find_code(w, ra))
		return false;

	chained = is_near_above(next, w->fp + 16);
	if (!near) {
		/* Another stack, as in Go and cgo, or a very large frame. */
		if (!chained || !follows_call(w, ra))
			return false;
	} else if (!chained && w->code.is_file && !follows_call(w, ra) &&
		   !returns_to_sigreturn(w, ra)) {
		return false;
	}
	sfu_walker_return(w, ra, w->fp + 16);
	w->fp = next;
	w->sp_inexact = arm64;
	return true;
}

/* Returns how much the function has pushed, or -1 if its record is in place. */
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

static bool arm64_is_outside_record(struct sfu_walker *w)
{
	u8 code[4];
	u32 word;

	if (!sfu_env_copy(w->env, w->pc, code, sizeof(code)))
		return false;
	word = sfu_le32(code);
	return (word & 0xfe407fff) == 0xa8007bfd || /* stp x29, x30, [sp...] */
	       (word & 0xffc003ff) == 0x910003fd || /* add x29, sp, #n */
	       (word & 0xffffff3f) == 0xd503233f || /* pac or aut on lr */
	       word == 0xd503245f || /* bti c */
	       word == 0xd65f03c0; /* ret */
}

/* In a prologue or at a return, fp still belongs to the caller. */
static bool step_outside_record(struct sfu_walker *w)
{
	struct sfu_rule rule;
	int depth;

	if (sfu_env_arch(w->env) == SFU_X86_64)
		depth = sfu_env_at_entry(w->env, w->pc) ?
				0 :
				x86_depth_outside_record(w);
	else
		depth = arm64_is_outside_record(w) ? 0 : -1;
	if (depth < 0)
		return false;
	rule = sfu_plain_rule(sfu_env_arch(w->env), depth);
	if (sfu_step_by_rule(w, &rule) != SFU_GO_ON)
		return false;
	w->sp_inexact = sfu_env_arch(w->env) == SFU_ARM64;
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
