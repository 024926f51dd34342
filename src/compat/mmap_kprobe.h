/* SPDX-License-Identifier: GPL-2.0-only */
/* A kprobe in place of ftrace, for the hook on perf_event_mmap(). These may sleep. */
#ifndef _SFU_MMAP_KPROBE_H
#define _SFU_MMAP_KPROBE_H

#include <linux/ftrace.h>

/* Newer kernels have no need of it, and hardened ones would refuse its call. */
#if defined(SFU_HAVE_FTRACE_REGS_API) || defined(CONFIG_X86_KERNEL_IBT) || \
	defined(CONFIG_CFI_CLANG)
#define sfu_mmap_kprobe_register(address, ops) (-EINVAL)
#define sfu_mmap_kprobe_unregister() ((void)0)
#define sfu_mmap_kprobe_enable() (-EINVAL)
#define sfu_mmap_kprobe_disable() ((void)0)
#else
#define SFU_MMAP_KPROBE
/* The kprobe will call @ops->func as ftrace would. */
int sfu_mmap_kprobe_register(unsigned long address, struct ftrace_ops *ops);
void sfu_mmap_kprobe_unregister(void);
/* Not while the module's init can still fail, since this takes references. */
int sfu_mmap_kprobe_enable(void);
void sfu_mmap_kprobe_disable(void);
#endif

#endif /* _SFU_MMAP_KPROBE_H */
