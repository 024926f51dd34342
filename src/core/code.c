// SPDX-License-Identifier: GPL-2.0-only
/* Recognises calls, prologues and signal trampolines in the process's code. */
#include "walker.h"

/* A compiler may put other instructions before those that make the record. */
#define PROLOGUE_SIZE 48

#define X86_MOV_RBP_RSP 0xe58948
#define X86_MOV_RBP_RSP_SWAPPED 0xec8b48
#define X86_RET 0xc3
#define X86_CALL 0xe8
#define X86_CALL_REGISTER 0xd0ff /* one of rax to rdi */
#define X86_SUB_RSP 0xec8348 /* these two are followed by a signed byte */
#define X86_ADD_RSP 0xc48348
#define X86_LEA_HIGH 0x8d4c /* into one of r8 to r15 */
#define X86_JUMP_VIA_RIP 0x25ff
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

bool sfu_returns_to_sigreturn(struct sfu_walker *w, u64 pc)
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

	if (sfu_returns_to_sigreturn(w, w->pc))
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

static bool is_arm64_direct_call(u32 word)
{
	return (word & 0xfc000000) == 0x94000000;
}

/*
 * Go ends each stack with a return address that follows the opening no-op of
 * an aligned function, so that counts as a call.
 */
static bool ends_in_call(enum sfu_arch arch, const u8 code[8], u64 ra)
{
	u32 size, last = sfu_le32(code + 4);

	if (arch == SFU_ARM64)
		return is_arm64_direct_call(last) ||
		       (last & 0xfefff000) == 0xd63f0000 ||
		       (last == ARM64_MOV_X0_X0 && ra % 16 == 4);
	for (size = 2; size < 8; size++)
		if (is_x86_indirect_call(code + 8 - size, size))
			return true;
	return code[3] == X86_CALL || (code[7] == X86_NOP && ra % 16 == 1);
}

/* w->code must hold @ra. Sets *@target, to 0 unless the call is a direct one. */
enum sfu_call sfu_call_before(struct sfu_walker *w, u64 ra, u64 *target)
{
	enum sfu_arch arch = sfu_env_arch(w->env);
	u8 code[8] = { 0 };
	u32 size = sizeof(code), last;

	*target = 0;
	/* What precedes the range may not be mapped. */
	if (ra - w->code.start < size && w->code.size > 1)
		size = ra - w->code.start;
	if (!sfu_env_copy(w->env, ra - size, code + sizeof(code) - size, size))
		return SFU_CALL_UNREADABLE;
	last = sfu_le32(code + 4);
	if (arch == SFU_X86_64 && code[3] == X86_CALL)
		*target = ra + (s32)last;
	else if (arch == SFU_ARM64 && is_arm64_direct_call(last))
		*target = ra - 4 + ((s32)(last << 6) >> 4);
	return ends_in_call(arch, code, ra) ? SFU_CALL : SFU_NO_CALL;
}

/*
 * True if @ra is certainly not a return address. A JIT may forge its own, so
 * only an address in a file can be shown not to be one.
 */
bool sfu_is_stale(struct sfu_walker *w, u64 ra)
{
	u64 target;

	return sfu_walker_find_code(w, ra) && w->code.is_file &&
	       sfu_call_before(w, ra, &target) == SFU_NO_CALL &&
	       !sfu_returns_to_sigreturn(w, ra);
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

/*
 * True if the x86 code at pc does no more than load r10 or r11 and jump, as the
 * stubs do that programs write for closures.
 */
bool sfu_at_x86_stub(struct sfu_walker *w)
{
	u8 bytes[16], *code = bytes;

	if (!sfu_env_copy(w->env, w->pc, bytes, sizeof(bytes)))
		return false;
	if (sfu_le32(code) == X86_ENDBR64)
		code += 4;
	if (sfu_le16(code) == X86_LEA_HIGH && (code[2] & 0xf7) == 0x15)
		code += 7;
	return sfu_le16(code) == X86_JUMP_VIA_RIP;
}

/*
 * If the x86 code at pc is about to return, with no more than a call and a move
 * of sp on the way, returns how far above sp its return address is. Otherwise
 * the result is negative. The trampolines of "python3 -X perf" are such code.
 */
int sfu_x86_depth_to_return(struct sfu_walker *w)
{
	int depth = 0, left = w->interrupted ? 4 : 1;
	u64 pc = w->pc;
	u8 code[5];

	while (left-- && sfu_env_copy(w->env, pc, code, sizeof(code))) {
		u32 word = sfu_le32(code);

		if ((word & 0xffffff) == X86_ADD_RSP && code[4] == X86_RET)
			return depth + (s8)code[3];
		if ((word & 0xf8ff) == X86_CALL_REGISTER) {
			pc += 2;
			continue;
		}
		if ((word & 0xffffff) == X86_SUB_RSP)
			depth -= (s8)code[3];
		else if (word != X86_ENDBR64)
			break;
		pc += 4;
	}
	return -1;
}

int sfu_depth_outside_record(struct sfu_walker *w, bool *inexact)
{
	if (sfu_env_arch(w->env) == SFU_ARM64)
		return arm64_depth_outside_record(w, inexact);
	return sfu_env_at_entry(w->env, w->pc) ? 0 :
						 x86_depth_outside_record(w);
}

/* System instructions, such as those that sign x30, share the branches' group. */
static bool is_arm64_branch(u32 word)
{
	return (word & 0x1c000000) == 0x14000000 && word >> 24 != 0xd5;
}

/* True if @function makes a frame record before it can go anywhere else. */
bool sfu_starts_with_record(struct sfu_walker *w, u64 function)
{
	u8 code[PROLOGUE_SIZE];
	u32 at, word;

	if (!sfu_env_copy(w->env, function, code, sizeof(code)))
		return false;
	if (sfu_env_arch(w->env) == SFU_X86_64) {
		at = sfu_le32(code) == X86_ENDBR64 ? 4 : 0;
		return sfu_le32(code + at) ==
		       ((u32)X86_MOV_RBP_RSP << 8 | X86_PUSH_RBP);
	}
	for (at = 0; at < sizeof(code); at += 4) {
		word = sfu_le32(code + at);
		if ((word & ARM64_PAIR_MASK) == ARM64_PUSH_RECORD ||
		    (word & ARM64_PAIR_MASK) == ARM64_STORE_RECORD)
			return true;
		if (is_arm64_branch(word))
			break;
	}
	return false;
}
