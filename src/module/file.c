// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/magic.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <linux/xarray.h>

#include "budget.h"
#include "file.h"
#include "request.h"
#include "stats.h"

/* Records outlive their users, for the next run of a short-lived program. */
#define UNUSED_LIFE (120 * HZ)
#define MANY_FILES 16384
#define MAX_FILES_PER_ACCOUNT 32768

DEFINE_MUTEX(sfu_files_lock);
static DEFINE_HASHTABLE(files_by_key, 12);
static DEFINE_XARRAY(files_by_serial);
static unsigned int nr_files, account_files[SFU_NR_ACCOUNTS];
static u64 last_serial;

unsigned int sfu_files_count(void)
{
	return READ_ONCE(nr_files);
}

void sfu_file_key_of(const struct inode *inode, struct sfu_file_key *key)
{
	struct timespec64 mtime = sfu_inode_mtime(inode);
	struct timespec64 ctime = sfu_inode_ctime(inode);

	*key = (struct sfu_file_key){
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

/* Such a filesystem reports whatever owners and times its user likes. */
static bool is_user_controlled(const struct super_block *sb)
{
	return sb->s_magic == FUSE_SUPER_MAGIC ||
	       sb->s_user_ns != &init_user_ns;
}

/* A second write within this tick would leave the key as it is. */
static bool changed_this_tick(struct inode *inode,
			      const struct sfu_file_key *key)
{
	struct timespec64 now = current_time(inode);
	s64 age = timespec64_to_ns(&now) - key->ctime_ns;

	return age <= 0 && age > -(s64)NSEC_PER_SEC;
}

static uid_t owner_of(struct file *mapped, struct inode *inode)
{
	if (!mapped || is_user_controlled(inode->i_sb))
		return sfu_mapper(mapped);
	return from_kuid_munged(&init_user_ns, inode->i_uid);
}

static void count_file(const struct sfu_file *file, int change)
{
	WRITE_ONCE(nr_files, nr_files + change);
	account_files[sfu_account(file->first_mapper)] += change;
}

static struct sfu_file *create(const struct sfu_file_key *key,
			       struct file *mapped, struct inode *inode)
{
	bool shared = !mapped || !changed_this_tick(inode, key);
	uid_t mapper = sfu_mapper(mapped);
	struct sfu_file *file;

	if (account_files[sfu_account(mapper)] >= MAX_FILES_PER_ACCOUNT) {
		sfu_count(files_over_limit);
		pr_info_ratelimited("user %u has too many files mapped\n",
				    mapper);
		return ERR_PTR(-EDQUOT);
	}
	file = kzalloc(sizeof(*file), GFP_KERNEL);
	if (!file ||
	    xa_insert(&files_by_serial, ++last_serial, file, GFP_KERNEL)) {
		kfree(file);
		sfu_count(allocations_failed);
		return ERR_PTR(-ENOMEM);
	}
	file->key = *key;
	file->owner = owner_of(mapped, inode);
	file->first_mapper = mapper;
	file->serial = last_serial;
	file->missing = SFU_END_PENDING;
	file->retry_at = jiffies;
	INIT_LIST_HEAD(&file->resident);
	if (!mapped)
		file->flags = SFU_FILE_VDSO;
	else if (shared && !is_user_controlled(inode->i_sb) && inode->i_nlink)
		file->flags = SFU_FILE_STABLE;
	if (shared)
		hash_add(files_by_key, &file->by_key, (unsigned long)key->inode);
	count_file(file, 1);
	return file;
}

static void destroy(struct sfu_file *file)
{
	sfu_budget_drop(file);
	hash_del(&file->by_key);
	xa_erase(&files_by_serial, file->serial);
	count_file(file, -1);
	kfree(rcu_dereference_protected(file->in_place, true));
	kfree(file->name);
	kfree(file);
}

struct sfu_file *sfu_file_get(struct file *mapped, struct inode *inode)
{
	struct sfu_file_key key = {};
	struct sfu_file *file;

	if (mapped)
		sfu_file_key_of(inode, &key);
	mutex_lock(&sfu_files_lock);
	hash_for_each_possible(files_by_key, file, by_key,
			       (unsigned long)key.inode)
		if (!memcmp(&file->key, &key, sizeof(key)))
			break;
	if (!file)
		file = create(&key, mapped, inode);
	if (!IS_ERR(file)) {
		sfu_file_hold(file);
		file->used_at = jiffies;
	}
	mutex_unlock(&sfu_files_lock);
	return file;
}

void sfu_file_name(struct sfu_file *file, struct file *mapped)
{
	char *buffer = kmalloc(PATH_MAX, GFP_KERNEL), *path;
	size_t length;

	if (!buffer)
		return;
	path = mapped ? file_path(mapped, buffer, PATH_MAX) : "[vdso]";
	mutex_lock(&sfu_files_lock);
	if (!IS_ERR(path) && !file->name) {
		/* The end of a long path says more than its start. */
		length = strlen(path);
		if (length >= SFU_NAME_SIZE)
			path += length - (SFU_NAME_SIZE - 1);
		file->name = kstrdup(path, GFP_KERNEL);
	}
	mutex_unlock(&sfu_files_lock);
	kfree(buffer);
}

void sfu_file_update_missing(struct sfu_file *file)
{
	enum sfu_end missing = SFU_END_NO_TABLE;

	lockdep_assert_held(&sfu_files_lock);
	if (file->table_bytes)
		missing = SFU_END_EVICTED;
	else if (file->loading || !file->is_read ||
		 (!file->has_verdict && sfu_daemon_is_attached()))
		missing = SFU_END_PENDING;
	WRITE_ONCE(file->missing, missing);
}

void sfu_file_refuse(struct sfu_file *file, const char *reason)
{
	const char *name = file->name ?: "";

	lockdep_assert_held(&sfu_files_lock);
	strscpy(file->reason, reason, sizeof(file->reason));
	sfu_count(tables_refused);
	pr_info_ratelimited("refused the table of \"%*pE\": %s\n",
			    (int)strlen(name), name, reason);
}

static void describe(struct sfu_file *file, struct sfu_file_info *info)
{
	const struct sfu_table *table =
		rcu_dereference_protected(file->table,
					  lockdep_is_held(&sfu_files_lock));

	*info = (struct sfu_file_info){ .cursor = file->serial,
					.source = file->source,
					.inode = file->key.number,
					.owner = file->owner };
	info->cut_stacks = atomic_long_read(&file->cut_stacks);
	if (table) {
		info->state = SFU_STATE_RESIDENT;
		info->table_bytes = table->bytes;
		info->rows = table->nr_rows;
		info->code_bytes = table->code_bytes;
		info->covered_bytes = table->covered;
	} else if (file->missing == SFU_END_EVICTED) {
		info->state = SFU_STATE_EVICTED;
	} else if (file->missing == SFU_END_PENDING) {
		info->state = SFU_STATE_PENDING;
	}
	strscpy(info->name, file->name ?: "", sizeof(info->name));
	strscpy(info->reason, file->reason, sizeof(info->reason));
}

int sfu_file_next_info(struct sfu_file_info *info)
{
	unsigned long serial = info->cursor;
	struct sfu_file *file;

	mutex_lock(&sfu_files_lock);
	file = xa_find_after(&files_by_serial, &serial, ULONG_MAX, XA_PRESENT);
	if (file)
		describe(file, info);
	mutex_unlock(&sfu_files_lock);
	return file ? 0 : -ENOENT;
}

bool sfu_files_age(bool idle)
{
	bool some_left = false;
	struct sfu_file *file;
	unsigned long serial;

	mutex_lock(&sfu_files_lock);
	xa_for_each(&files_by_serial, serial, file) {
		if (READ_ONCE(file->used)) {
			WRITE_ONCE(file->used, false);
			file->used_at = jiffies;
		}
		if (file->source == SFU_SOURCE_LOADED)
			continue;
		if (!atomic_read_acquire(&file->users) &&
		    (idle || nr_files > MANY_FILES ||
		     time_after(jiffies, file->used_at + UNUSED_LIFE)))
			destroy(file);
		else
			some_left = true;
		cond_resched();
	}
	sfu_budget_enforce();
	mutex_unlock(&sfu_files_lock);
	return some_left;
}

void sfu_files_exit(void)
{
	struct sfu_file *file;
	unsigned long serial;

	mutex_lock(&sfu_files_lock);
	xa_for_each(&files_by_serial, serial, file) {
		WARN_ON(atomic_read(&file->users));
		destroy(file);
	}
	xa_destroy(&files_by_serial);
	mutex_unlock(&sfu_files_lock);
}
