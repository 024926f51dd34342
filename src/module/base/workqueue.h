/* SPDX-License-Identifier: GPL-2.0-only */
/* The workqueue for work that never blocks on a file or on another process. */
#ifndef _SFU_BASE_WORKQUEUE_H
#define _SFU_BASE_WORKQUEUE_H

#include <linux/workqueue.h>

extern struct workqueue_struct *sfu_workqueue;

/* These may sleep. */
int sfu_workqueue_init(void);
void sfu_workqueue_exit(void);

#endif /* _SFU_BASE_WORKQUEUE_H */
