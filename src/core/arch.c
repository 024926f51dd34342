// SPDX-License-Identifier: GPL-2.0-only
/* Scratch registers and the signal frame's layout, for both architectures. */
#include <sfu/arch.h>

#define X86_SCRATCH_REGISTERS 0x0f37 /* rax, rdx, rcx, rsi, rdi, r8 to r11 */
#define ARM64_SCRATCH_REGISTERS 0x7ffff /* x0 to x18 */

/* Where struct rt_sigframe keeps the general registers. */
#define X86_SIGNAL_REGISTERS 40
#define ARM64_SIGNAL_REGISTERS 312

bool sfu_register_is_scratch(enum sfu_arch arch, u8 reg)
{
	u32 mask = arch == SFU_X86_64 ? X86_SCRATCH_REGISTERS :
					ARM64_SCRATCH_REGISTERS;

	return reg < SFU_MAX_REGISTERS && (mask >> reg & 1);
}

u32 sfu_signal_pc_offset(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? X86_SIGNAL_REGISTERS + 8 * 16 :
				    ARM64_SIGNAL_REGISTERS + 8 * 32;
}

u32 sfu_signal_register_offset(enum sfu_arch arch, u8 reg)
{
	/* struct sigcontext has r8 to r15 first, and the rest shuffled. */
	static const u8 x86_order[8] = { 13, 12, 14, 11, 9, 8, 10, 15 };

	if (arch == SFU_ARM64)
		return ARM64_SIGNAL_REGISTERS + 8 * reg;
	return X86_SIGNAL_REGISTERS + 8 * (reg < 8 ? x86_order[reg] : reg - 8);
}
