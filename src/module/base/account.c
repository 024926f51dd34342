// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "base/account.h"
#include "base/counters.h"

static DEFINE_SPINLOCK(accounts_lock); /* guards the hash table */
static DEFINE_HASHTABLE(accounts, 8);

/* Whoever made the outermost user namespace is behind all the ids inside it. */
static uid_t maker_of(const struct user_namespace *ns)
{
	while (ns->level > 1)
		ns = ns->parent;
	return __kuid_val(ns->owner);
}

u64 sfu_account_of(struct task_struct *task)
{
	const struct pid_namespace *pids;
	const struct cred *cred;
	u64 id;

	rcu_read_lock();
	pids = task_active_pid_ns(task);
	while (pids && pids->level > 1)
		pids = pids->parent;
	cred = __task_cred(task);
	if (pids && pids->level && !maker_of(pids->user_ns))
		id = (u64)pids->ns.inum << 32;
	else
		id = maker_of(cred->user_ns) ?: __kuid_val(cred->uid);
	rcu_read_unlock();
	return id;
}

/* Adds @fresh, unless it is NULL or the account exists. */
static struct sfu_account *find_or_add(u64 id, struct sfu_account *fresh)
{
	struct sfu_account *account;

	spin_lock(&accounts_lock);
	hash_for_each_possible(accounts, account, by_id, id)
		if (account->id == id)
			break;
	if (account)
		sfu_account_hold(account);
	else if (fresh)
		hash_add(accounts, &fresh->by_id, id);
	spin_unlock(&accounts_lock);
	return account ?: fresh;
}

struct sfu_account *sfu_account_get(u64 id)
{
	struct sfu_account *fresh, *account = find_or_add(id, NULL);

	if (account)
		return account;
	fresh = kzalloc(sizeof(*fresh), GFP_KERNEL);
	if (!fresh) {
		sfu_count(allocations_failed);
		return NULL;
	}
	fresh->id = id;
	refcount_set(&fresh->users, 1);
	INIT_LIST_HEAD(&fresh->tables);
	account = find_or_add(id, fresh);
	if (account != fresh)
		kfree(fresh);
	return account;
}

void sfu_account_put(struct sfu_account *account)
{
	if (!account)
		return;
	spin_lock(&accounts_lock);
	if (refcount_dec_and_test(&account->users)) {
		hash_del(&account->by_id);
		kfree(account);
	}
	spin_unlock(&accounts_lock);
}
