/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An account is what limits are charged to: a user, or a container. It is chosen
 * by the process that maps a file, in such a way that no unprivileged user can
 * get more than one.
 */
#ifndef _SFU_BASE_ACCOUNT_H
#define _SFU_BASE_ACCOUNT_H

#include <linux/list.h>
#include <linux/refcount.h>
#include <linux/sched.h>

/* An account's id is a uid, or a pid namespace's number in the upper half. */
#define SFU_ROOT_ACCOUNT 0
#define SFU_NO_ACCOUNT U64_MAX

struct sfu_account {
	u64 id;
	refcount_t users;
	struct hlist_node by_id;

	/* Guarded by sfu_binaries_lock. */
	unsigned int nr_binaries, nr_fetches;
	u64 table_bytes;
	struct list_head tables;

	/* Guarded by the read pool's lock. */
	unsigned int nr_reads, nr_readers;

	atomic64_t section_bytes; /* of .sframe sections that are being read */
};

/* Any context. Returns the id. */
u64 sfu_account_of(struct task_struct *task);

/* May sleep. Returns NULL if there is no memory. */
struct sfu_account *sfu_account_get(u64 id);

/* Task context, atomic. */
void sfu_account_put(struct sfu_account *account);

/* The rest run in any context. */
static inline struct sfu_account *sfu_account_hold(struct sfu_account *account)
{
	refcount_inc(&account->users);
	return account;
}

/* A container counts as root's here, since root has started it. */
static inline uid_t sfu_account_user(const struct sfu_account *account)
{
	return lower_32_bits(account->id);
}

/* For the log: "user 1000", or "container" and its pid namespace's number. */
#define SFU_ACCOUNT_FORMAT "%s %u"
#define SFU_ACCOUNT_ARGUMENTS(account)                       \
	upper_32_bits((account)->id) ? "container" : "user", \
		upper_32_bits((account)->id) | lower_32_bits((account)->id)

#endif /* _SFU_BASE_ACCOUNT_H */
