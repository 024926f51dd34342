/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The hooks on mmap, mremap, fork and exit. A struct sfu_process exists only
 * while they are on, since nothing else would keep it correct.
 */
#ifndef _SFU_PROCESS_MM_HOOKS_H
#define _SFU_PROCESS_MM_HOOKS_H

#include <linux/types.h>

/* Any context. */
bool sfu_mm_hooks_are_on(void);

/* These may sleep, and are called one at a time. */
int sfu_mm_hooks_init(void);
void sfu_mm_hooks_exit(void);
int sfu_mm_hooks_enable(void);
/* Also removes every process, and waits until no walk uses one. */
void sfu_mm_hooks_disable(void);

#endif /* _SFU_PROCESS_MM_HOOKS_H */
