/* SPDX-License-Identifier: GPL-2.0-only */
/* Errands: what a hook leaves for its task to do on the way to user mode. */
#ifndef _SFU_ERRAND_H
#define _SFU_ERRAND_H

#include <linux/types.h>

#define SFU_ERRAND_MAP 0x1 /* has mapped code */
#define SFU_ERRAND_PROFILE 0x2 /* may have begun to collect stacks */

/* Task context, atomic. False if the task cannot take one. */
bool sfu_errand_queue(unsigned int errands);

/* May sleep. Takes errands back from sleepers, who would block rmmod. */
void sfu_errands_expire(void);

#endif /* _SFU_ERRAND_H */
