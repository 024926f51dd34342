/* SPDX-License-Identifier: GPL-2.0-only */
/* RCU helpers for data that the sampling path reads. */
#ifndef _SFU_BASE_RCU_H
#define _SFU_BASE_RCU_H

#include <linux/rcupdate.h>
#include <linux/sizes.h>

/* A walk runs either under rcu_read_lock() or with preemption off. */
#define sfu_dereference(p) rcu_dereference_check(p, rcu_read_lock_any_held())

/* Keeps one process from replacing arrays faster than RCU can free them. */
struct sfu_rcu_throttle {
	unsigned long grace_period;
	size_t bytes;
};

/* May sleep. Call it after passing @bytes of memory to RCU to be freed. */
static inline void sfu_rcu_throttle(struct sfu_rcu_throttle *throttle,
				    size_t bytes)
{
	if (!throttle->bytes)
		throttle->grace_period = get_state_synchronize_rcu();
	throttle->bytes += bytes;
	if (throttle->bytes < SZ_16M)
		return;
	cond_synchronize_rcu(throttle->grace_period);
	throttle->bytes = 0;
}

#endif /* _SFU_BASE_RCU_H */
