/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Constants of the x86-64 and AArch64 ABIs. Registers have DWARF numbers. */
#ifndef _SFU_ARCH_H
#define _SFU_ARCH_H

#include <sfu/types.h>

/* The values are SFrame's ABI identifiers. */
enum sfu_arch {
	SFU_ARM64 = 2,
	SFU_X86_64 = 3,
};

#ifdef __aarch64__
#define SFU_HOST_ARCH SFU_ARM64
#else
#define SFU_HOST_ARCH SFU_X86_64
#endif

#define SFU_X86_RBX 3
#define SFU_X86_RBP 6
#define SFU_X86_RSP 7
#define SFU_X86_RIP 16
#define SFU_ARM64_FP 29
#define SFU_ARM64_LR 30
#define SFU_ARM64_SP 31
#define SFU_MAX_REGISTERS 32
/* The length of an SVE vector, in units of eight bytes. */
#define SFU_ARM64_VG 46

/* Instructions that functions begin with. */
#define X86_ENDBR64 0xfa1e0ff3
#define X86_PUSH_RBP 0x55
#define ARM64_BTI_C 0xd503245f

/* Holds a system call's result on both architectures. */
#define SFU_RESULT_REGISTER 0

static __always_inline u8 sfu_sp_register(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? SFU_X86_RSP : SFU_ARM64_SP;
}

static __always_inline u8 sfu_fp_register(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? SFU_X86_RBP : SFU_ARM64_FP;
}

static __always_inline u8 sfu_nr_registers(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? 16 : 32;
}

/* Bytes that a call instruction pushes. */
static __always_inline u8 sfu_call_push(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? 8 : 0;
}

static inline const char *sfu_arch_name(enum sfu_arch arch)
{
	return arch == SFU_X86_64 ? "x86-64" : "AArch64";
}

bool sfu_register_is_scratch(enum sfu_arch arch, u8 reg);

/* Offsets from the stack pointer at the signal return trampoline. */
u32 sfu_signal_pc_offset(enum sfu_arch arch);
u32 sfu_signal_register_offset(enum sfu_arch arch, u8 reg);

#endif /* _SFU_ARCH_H */
