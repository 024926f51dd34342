// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/magic.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <linux/xarray.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/quota.h"
#include "compat/compat.h"
#include "table/binary.h"

DEFINE_MUTEX(sfu_binaries_lock);
static DEFINE_HASHTABLE(binaries_by_key, 12);
static DEFINE_XARRAY(binaries_by_serial);
static unsigned int nr_binaries, user_binaries[SFU_NR_QUOTAS];
static u64 last_serial;

unsigned int sfu_binaries_count(void)
{
	return READ_ONCE(nr_binaries);
}

void sfu_binary_key_of(const struct inode *inode, struct sfu_binary_key *key)
{
	struct timespec64 mtime = sfu_inode_mtime(inode);
	struct timespec64 ctime = sfu_inode_ctime(inode);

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

/* An unprivileged user decides which owners and times these report. */
static bool is_user_controlled(const struct super_block *sb)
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

static uid_t owner_of(struct file *mapped, struct inode *inode)
{
	if (!mapped || is_user_controlled(inode->i_sb))
		return sfu_opener(mapped);
	return from_kuid_munged(&init_user_ns, inode->i_uid);
}

static void count_binary(const struct sfu_binary *binary, int change)
{
	WRITE_ONCE(nr_binaries, nr_binaries + change);
	user_binaries[sfu_quota_index(binary->first_opener)] += change;
}

static struct sfu_binary *create_binary(const struct sfu_binary_key *key,
					struct file *mapped,
					struct inode *inode)
{
	bool shared = !mapped || !changed_this_tick(inode, key);
	uid_t opener = sfu_opener(mapped);
	struct sfu_binary *binary;

	if (user_binaries[sfu_quota_index(opener)] >= sfu_max_files()) {
		sfu_count(files_over_limit);
		pr_info_ratelimited("user %u has too many files mapped\n",
				    opener);
		return ERR_PTR(-EDQUOT);
	}
	binary = kzalloc(sizeof(*binary), GFP_KERNEL);
	if (!binary ||
	    xa_insert(&binaries_by_serial, ++last_serial, binary, GFP_KERNEL)) {
		kfree(binary);
		sfu_count(allocations_failed);
		return ERR_PTR(-ENOMEM);
	}
	binary->state = SFU_BINARY_NEW;
	binary->key = *key;
	binary->owner = owner_of(mapped, inode);
	binary->first_opener = opener;
	binary->serial = last_serial;
	binary->retry_at = jiffies;
	INIT_LIST_HEAD(&binary->resident);
	if (!mapped)
		binary->flags = SFU_FILE_VDSO;
	else if (shared && !is_user_controlled(inode->i_sb) && inode->i_nlink)
		binary->flags = SFU_FILE_STABLE;
	if (shared)
		hash_add(binaries_by_key, &binary->by_key,
			 (unsigned long)key->inode);
	count_binary(binary, 1);
	return binary;
}

void sfu_binary_destroy(struct sfu_binary *binary)
{
	lockdep_assert_held(&sfu_binaries_lock);
	hash_del(&binary->by_key);
	xa_erase(&binaries_by_serial, binary->serial);
	count_binary(binary, -1);
	kfree(rcu_dereference_protected(binary->mapped_sframe, true));
	kfree(binary->name);
	kfree(binary);
}

struct sfu_binary *sfu_binary_get(struct file *mapped, struct inode *inode)
{
	struct sfu_binary_key key = {};
	struct sfu_binary *binary;

	if (mapped)
		sfu_binary_key_of(inode, &key);
	mutex_lock(&sfu_binaries_lock);
	hash_for_each_possible(binaries_by_key, binary, by_key,
			       (unsigned long)key.inode)
		if (!memcmp(&binary->key, &key, sizeof(key)))
			break;
	if (!binary)
		binary = create_binary(&key, mapped, inode);
	if (!IS_ERR(binary)) {
		sfu_binary_hold(binary);
		binary->used_at = jiffies;
	}
	mutex_unlock(&sfu_binaries_lock);
	return binary;
}

struct sfu_binary *sfu_binary_after(unsigned long serial)
{
	lockdep_assert_held(&sfu_binaries_lock);
	return xa_find_after(&binaries_by_serial, &serial, ULONG_MAX,
			     XA_PRESENT);
}

void sfu_binary_set_name(struct sfu_binary *binary, struct file *mapped)
{
	char *buffer = kmalloc(PATH_MAX, GFP_KERNEL), *path;
	size_t length;

	if (!buffer)
		return;
	path = mapped ? file_path(mapped, buffer, PATH_MAX) : "[vdso]";
	mutex_lock(&sfu_binaries_lock);
	if (!IS_ERR(path) && !binary->name) {
		/* Of a path that is too long, keep the end: it names the file. */
		length = strlen(path);
		if (length >= SFU_NAME_SIZE)
			path += length - (SFU_NAME_SIZE - 1);
		binary->name = kstrdup(path, GFP_KERNEL);
	}
	mutex_unlock(&sfu_binaries_lock);
	kfree(buffer);
}

void sfu_binary_event(struct sfu_binary *binary, enum sfu_binary_event event)
{
	enum sfu_binary_state next = sfu_state_next(binary->state, event);

	lockdep_assert_held(&sfu_binaries_lock);
	if (!WARN_ONCE(next == SFU_BINARY_INVALID, "event %d in state %d\n",
		       event, binary->state))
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
