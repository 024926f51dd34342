/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns tracking on while anyone collects stacks, and off again afterwards. */
#ifndef _SFU_TOP_ACTIVATION_H
#define _SFU_TOP_ACTIVATION_H

#include <linux/types.h>

/* Any context. ftrace has asked the kernel for a user stack. */
void sfu_activation_saw_stack(void);
/* Any context. perf or BPF has, while tracking is off. */
void sfu_activation_saw_callchain(void);
/* Any context. Has the tick seen every kick, and has each process its code map? */
bool sfu_activation_is_settled(void);

/* Any context but NMI, even before init and after exit. Runs the tick now. */
void sfu_activation_kick(void);

/* Task context. For a new profiler: returns whether tracking is on, and stays on. */
bool sfu_activation_keep_on(void);

/* These may sleep. */
int sfu_activation_init(void);
void sfu_activation_start(void);
void sfu_activation_exit(void);
/* Tracks the calling process from now on, even while tracking is off. */
int sfu_activation_track_self(void);
/* Serves SFU_IOC_SYNC: waits until sframed is attached and no table is pending. */
int sfu_activation_sync(unsigned int timeout_ms);

#endif /* _SFU_TOP_ACTIVATION_H */
