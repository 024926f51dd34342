/* SPDX-License-Identifier: GPL-2.0-only */
/* Ranges of code that a process has registered, with tables in its own memory. */
#ifndef _SFU_PROCESS_JIT_H
#define _SFU_PROCESS_JIT_H

#include <linux/fs.h>

#include <sfu/walk.h>
#include <uapi/sframe_unwind.h>

/* Any context, under RCU. */
const struct sfu_jit_range *sfu_jit_find(struct mm_struct *mm, u64 address);
unsigned int sfu_jit_count(void);

/* These may sleep. @device is the caller's open /dev/sframe_unwind_self. */
int sfu_jit_register(struct file *device, const struct sfu_jit_range *range);
int sfu_jit_unregister(u64 start);
int sfu_jit_query(struct sfu_jit_query *query);
int sfu_jit_mmap(struct file *device, struct vm_area_struct *vma);

#endif /* _SFU_PROCESS_JIT_H */
