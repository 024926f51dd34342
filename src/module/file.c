// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/magic.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "budget.h"
#include "file.h"
#include "request.h"
#include "stats.h"

/* Records outlive their users, for the next run of a short-lived program. */
#define UNUSED_LIFE (120 * HZ)
#define MANY_FILES 16384

DEFINE_MUTEX(sfu_files_lock);
static DEFINE_HASHTABLE(files_by_key, 12);
static LIST_HEAD(files_by_serial);
static unsigned int nr_files;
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

static struct sfu_file *create(const struct sfu_file_key *key,
			       struct file *mapped, struct inode *inode)
{
	struct sfu_file *file = kzalloc(sizeof(*file), GFP_KERNEL);
	bool shared = true;
	kuid_t owner;

	if (!file) {
		sfu_count(allocations_failed);
		return NULL;
	}
	file->key = *key;
	file->serial = ++last_serial;
	file->missing = SFU_END_PENDING;
	file->retry_at = jiffies;
	INIT_LIST_HEAD(&file->resident);
	if (mapped) {
		bool forgeable = is_user_controlled(inode->i_sb);

		shared = !changed_this_tick(inode, key);
		owner = forgeable ? mapped->f_cred->uid : inode->i_uid;
		file->owner = from_kuid_munged(&init_user_ns, owner);
		if (shared && !forgeable && inode->i_nlink)
			file->flags = SFU_FILE_STABLE;
	} else {
		file->flags = SFU_FILE_VDSO;
	}
	if (shared)
		hash_add(files_by_key, &file->by_key, (unsigned long)key->inode);
	list_add_tail(&file->by_serial, &files_by_serial);
	WRITE_ONCE(nr_files, nr_files + 1);
	return file;
}

static void destroy(struct sfu_file *file)
{
	sfu_budget_drop(file);
	hash_del(&file->by_key);
	list_del(&file->by_serial);
	WRITE_ONCE(nr_files, nr_files - 1);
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
	if (file) {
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
					.owner = file->owner };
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
	struct sfu_file *file;
	int err = -ENOENT;

	mutex_lock(&sfu_files_lock);
	list_for_each_entry(file, &files_by_serial, by_serial) {
		if (file->serial > info->cursor) {
			describe(file, info);
			err = 0;
			break;
		}
	}
	mutex_unlock(&sfu_files_lock);
	return err;
}

bool sfu_files_age(bool idle)
{
	struct sfu_file *file, *next;
	bool some_left = false;

	mutex_lock(&sfu_files_lock);
	list_for_each_entry_safe(file, next, &files_by_serial, by_serial) {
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
	struct sfu_file *file, *next;

	mutex_lock(&sfu_files_lock);
	list_for_each_entry_safe(file, next, &files_by_serial, by_serial) {
		WARN_ON(atomic_read(&file->users));
		destroy(file);
	}
	mutex_unlock(&sfu_files_lock);
}
