/* SPDX-License-Identifier: GPL-2.0-only */
/* RCU helpers for data that the sampling path reads. */
#ifndef _SFU_BASE_RCU_H
#define _SFU_BASE_RCU_H

#include <linux/rcupdate.h>

/* A walk runs either under rcu_read_lock() or with preemption off. */
#define sfu_dereference(p) rcu_dereference_check(p, rcu_read_lock_any_held())

#endif /* _SFU_BASE_RCU_H */
