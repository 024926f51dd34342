/* SPDX-License-Identifier: GPL-2.0-only */
/* Parameters, and what every part of the module shares. */
#ifndef _SFU_MODULE_H
#define _SFU_MODULE_H

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>

#include <uapi/sframe_unwind.h>

#include "compat/compat.h"

struct sfu_params {
	bool always_on;
	int table_budget_mb;
	unsigned int idle_grace_ms;
	unsigned int map_wait_ms;
	unsigned int start_wait_ms;
	unsigned int defer_ms;
};

extern struct sfu_params sfu_params;

/* For work that never blocks on a file or on another process. */
extern struct workqueue_struct *sfu_workqueue;

/* Any context. */
void sfu_feature_set(u32 feature, bool working);
void sfu_features_get(struct sfu_status *status);

/* The sampling path is under RCU in either of its forms. */
#define sfu_dereference(p) rcu_dereference_check(p, rcu_read_lock_any_held())

/* Keeps one process from replacing arrays faster than RCU frees them. */
struct sfu_pace {
	unsigned long grace_period;
	size_t bytes;
};

/* May sleep. */
static inline void sfu_pace_retire(struct sfu_pace *pace, size_t bytes)
{
	if (!pace->bytes)
		pace->grace_period = get_state_synchronize_rcu();
	pace->bytes += bytes;
	if (pace->bytes < SZ_16M)
		return;
	cond_synchronize_rcu(pace->grace_period);
	pace->bytes = 0;
}

#define SFU_NO_USER U32_MAX

/*
 * Any context. A mapping counts against whoever opened its file. Were it the
 * file's owner, anyone could use up root's limits. @mapped is NULL for the vDSO.
 */
static inline uid_t sfu_mapper(const struct file *mapped)
{
	return mapped ? __kuid_val(mapped->f_cred->uid) : 0;
}

/* Limits are kept per account. Root has its own; other users may share one. */
#define SFU_NR_ACCOUNTS 257

static inline unsigned int sfu_account(uid_t user)
{
	return user ? 1 + hash_32(user, 8) : 0;
}

#endif /* _SFU_MODULE_H */
