/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The few types and macros that the core needs, in the kernel and outside. */
#ifndef _SFU_TYPES_H
#define _SFU_TYPES_H

#ifdef __KERNEL__
#include <linux/compiler.h>
#include <linux/kernel.h>
#include <linux/limits.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define u8 uint8_t
#define u16 uint16_t
#define u32 uint32_t
#define u64 uint64_t
#define s8 int8_t
#define s16 int16_t
#define s32 int32_t
#define s64 int64_t

#define U16_MAX UINT16_MAX
#define U32_MAX UINT32_MAX
#define U64_MAX UINT64_MAX

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define noinline __attribute__((__noinline__))
#define fallthrough __attribute__((__fallthrough__))
#ifndef __printf
#define __printf(a, b) __attribute__((__format__(printf, a, b)))
#endif
#ifndef __always_inline
#define __always_inline inline __attribute__((__always_inline__))
#endif
#ifndef ARRAY_SIZE
#define ARRAY_SIZE(a) (sizeof(a) / sizeof(*(a)))
#endif
#endif /* __KERNEL__ */

/*
 * Hardened kernels zero every local variable. This exempts one on a hot path.
 */
#if __has_attribute(__uninitialized__)
#define SFU_UNINITIALISED __attribute__((__uninitialized__))
#else
#define SFU_UNINITIALISED
#endif

/* Little-endian fields at any alignment. */
static __always_inline u16 sfu_le16(const u8 *p)
{
	return p[0] | p[1] << 8;
}

static __always_inline u32 sfu_le32(const u8 *p)
{
	return sfu_le16(p) | (u32)sfu_le16(p + 2) << 16;
}

static __always_inline u64 sfu_le64(const u8 *p)
{
	return sfu_le32(p) | (u64)sfu_le32(p + 4) << 32;
}

static __always_inline u64 sfu_min(u64 a, u64 b)
{
	return a < b ? a : b;
}

static __always_inline u64 sfu_max(u64 a, u64 b)
{
	return a > b ? a : b;
}

#endif /* _SFU_TYPES_H */
