// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/magic.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <linux/xarray.h>

#include "base/counters.h"
#include "base/params.h"
#include "compat/compat.h"
#include "compat/files.h"
#include "table/binary.h"
#include "table/trace.h"

DEFINE_SPINLOCK(sfu_binaries_lock);
static DEFINE_READ_MOSTLY_HASHTABLE(binaries_by_key, 13);
static DEFINE_XARRAY(binaries_by_serial);
static unsigned int nr_binaries;
static atomic_long_t last_serial;

unsigned int sfu_binaries_count(void)
{
	return READ_ONCE(nr_binaries);
}

void sfu_binary_key_of(const struct inode *inode, struct sfu_binary_key *key)
{
	struct timespec64 mtime, ctime;

	if (!inode) {
		*key = (struct sfu_binary_key){};
		return;
	}
	mtime = sfu_inode_mtime(inode);
	ctime = sfu_inode_ctime(inode);
	*key = (struct sfu_binary_key){
		.inode = inode,
		.number = inode->i_ino,
		.size = i_size_read(inode),
		.mtime_ns = timespec64_to_ns(&mtime),
		.ctime_ns = timespec64_to_ns(&ctime),
		.device = new_encode_dev(inode->i_sb->s_dev),
		.generation = inode->i_generation,
		.magic = inode->i_sb->s_magic,
	};
}

bool sfu_is_user_controlled(const struct super_block *sb)
{
	return sb->s_magic == FUSE_SUPER_MAGIC ||
	       sb->s_user_ns != &init_user_ns;
}

/*
 * File times advance only once a clock tick. If the file changed in this one,
 * it can change again and still have the same key.
 */
static bool changed_this_tick(struct inode *inode,
			      const struct sfu_binary_key *key)
{
	struct timespec64 now = current_time(inode);
	s64 age = timespec64_to_ns(&now) - key->ctime_ns;

	return age <= 0 && age > -(s64)NSEC_PER_SEC;
}

/* With the time, so that the versions of one file do not share a bucket. */
static u64 hash_of(const struct sfu_binary_key *key)
{
	return (unsigned long)key->inode + key->ctime_ns;
}

static struct sfu_binary *find_by_key(const struct sfu_binary_key *key,
				      u64 account)
{
	struct sfu_binary *binary;

	rcu_read_lock();
	hash_for_each_possible_rcu(binaries_by_key, binary, by_key, hash_of(key))
		if (!memcmp(&binary->key, key, sizeof(*key)) &&
		    atomic_inc_unless_negative(&binary->users))
			break;
	rcu_read_unlock();
	if (!binary)
		return NULL;
	if (!READ_ONCE(binary->used))
		WRITE_ONCE(binary->used, true);
	if (account != binary->account->id &&
	    !test_bit(SFU_BINARY_SHARED, &binary->bits))
		set_bit(SFU_BINARY_SHARED, &binary->bits);
	return binary;
}

struct sfu_binary *sfu_binary_find(const struct inode *inode, u64 account)
{
	struct sfu_binary_key key;

	sfu_binary_key_of(inode, &key);
	return find_by_key(&key, account);
}

static struct sfu_binary *allocate_binary(struct inode *inode,
					  struct sfu_account *account)
{
	struct sfu_binary *binary = kzalloc(sizeof(*binary), GFP_KERNEL_ACCOUNT);

	if (!binary)
		return NULL;
	sfu_binary_key_of(inode, &binary->key);
	binary->state = SFU_BINARY_NEW;
	binary->account = account;
	binary->serial = atomic_long_inc_return(&last_serial);
	binary->retry_at = jiffies;
	binary->used_at = jiffies;
	binary->shown_inode = binary->key.number;
	binary->findable = !inode || !changed_this_tick(inode, &binary->key);
	atomic_set(&binary->users, 1);
	init_waitqueue_head(&binary->fetched);
	if (!inode)
		binary->flags = SFU_FILE_VDSO;
	else if (binary->findable && !sfu_is_user_controlled(inode->i_sb) &&
		 inode->i_nlink)
		binary->flags = SFU_FILE_STABLE;
	if (!xa_reserve(&binaries_by_serial, binary->serial, GFP_KERNEL))
		return binary;
	kfree(binary);
	return NULL;
}

/* Returns @fresh if it was added. */
static struct sfu_binary *add_binary(struct sfu_binary *fresh)
{
	struct sfu_account *account = fresh->account;
	struct sfu_binary *binary = find_by_key(&fresh->key, account->id);

	lockdep_assert_held(&sfu_binaries_lock);
	if (binary)
		return binary;
	if (account->nr_binaries >= sfu_max_files())
		return ERR_PTR(-EDQUOT);
	sfu_account_hold(account)->nr_binaries++;
	WRITE_ONCE(nr_binaries, nr_binaries + 1);
	/* The entry is reserved, so this cannot fail. */
	xa_store(&binaries_by_serial, fresh->serial, fresh, GFP_NOWAIT);
	if (fresh->findable)
		hash_add_rcu(binaries_by_key, &fresh->by_key,
			     hash_of(&fresh->key));
	return fresh;
}

struct sfu_binary *sfu_binary_get(struct inode *inode, u64 account_id)
{
	struct sfu_binary *fresh, *binary = sfu_binary_find(inode, account_id);
	struct sfu_account *account;

	if (binary)
		return binary;
	account = sfu_account_get(account_id);
	fresh = account ? allocate_binary(inode, account) : NULL;
	if (!fresh) {
		sfu_count(allocations_failed);
		sfu_account_put(account);
		return ERR_PTR(-ENOMEM);
	}
	spin_lock(&sfu_binaries_lock);
	binary = add_binary(fresh);
	spin_unlock(&sfu_binaries_lock);
	if (binary != fresh) {
		xa_release(&binaries_by_serial, fresh->serial);
		kfree(fresh);
	}
	if (IS_ERR(binary)) {
		sfu_count(files_over_limit);
		pr_info_ratelimited(SFU_ACCOUNT_FORMAT
				    " has too many files mapped\n",
				    SFU_ACCOUNT_ARGUMENTS(account));
	}
	sfu_account_put(account);
	return binary;
}

void sfu_binary_destroy(struct sfu_binary *binary)
{
	lockdep_assert_held(&sfu_binaries_lock);
	hash_del_rcu(&binary->by_key);
	xa_erase(&binaries_by_serial, binary->serial);
	WRITE_ONCE(nr_binaries, nr_binaries - 1);
	binary->account->nr_binaries--;
	sfu_account_put(binary->account);
	free_percpu(binary->many_cuts);
	kfree(rcu_dereference_protected(binary->mapped_sframe, true));
	kfree(binary->name);
	kfree_rcu(binary, rcu);
}

struct sfu_binary *sfu_binary_after(unsigned long serial)
{
	return xa_find_after(&binaries_by_serial, &serial, ULONG_MAX,
			     XA_PRESENT);
}

static char *name_of(struct file *mapped)
{
	char *buffer = kmalloc(PATH_MAX, GFP_KERNEL), *path, *name = NULL;
	size_t length;

	if (!buffer)
		return NULL;
	path = mapped ? d_path(sfu_file_user_path(mapped), buffer, PATH_MAX) :
			"[vdso]";
	if (!IS_ERR(path)) {
		/* Of a path that is too long, keep the end: it names the file. */
		length = strlen(path);
		if (length >= SFU_NAME_SIZE)
			path += length - (SFU_NAME_SIZE - 1);
		name = kstrdup(path, GFP_KERNEL);
	}
	kfree(buffer);
	return name;
}

void sfu_binary_set_name(struct sfu_binary *binary, struct file *mapped)
{
	char *name = READ_ONCE(binary->name) ? NULL : name_of(mapped);

	spin_lock(&sfu_binaries_lock);
	if (name && !binary->name) {
		smp_store_release(&binary->name, name); /* a walk may read it */
		name = NULL;
		if (mapped)
			binary->shown_inode = sfu_file_user_inode(mapped)->i_ino;
	}
	spin_unlock(&sfu_binaries_lock);
	kfree(name);
}

void sfu_binary_event(struct sfu_binary *binary, enum sfu_binary_event event)
{
	enum sfu_binary_state next = sfu_state_next(binary->state, event);

	lockdep_assert_held(&sfu_binaries_lock);
	if (WARN_ONCE(next == SFU_BINARY_INVALID, "event %d in state %d\n",
		      event, binary->state) ||
	    next == binary->state)
		return;
	trace_sframe_table_state(binary->state, next, binary->shown_inode,
				 binary->name ?: "");
	WRITE_ONCE(binary->state, next);
}

void sfu_binary_refuse(struct sfu_binary *binary, const char *reason)
{
	const char *name = binary->name ?: "";

	lockdep_assert_held(&sfu_binaries_lock);
	strscpy(binary->reason, reason, sizeof(binary->reason));
	sfu_count(tables_refused);
	pr_info_ratelimited("refused the table of \"%*pE\": %s\n",
			    (int)strlen(name), name, reason);
}
