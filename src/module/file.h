/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A file record stands for one version of one file, for every process that maps
 * it. It pins neither the inode nor its mount, and its table comes and goes.
 */
#ifndef _SFU_FILE_H
#define _SFU_FILE_H

#include <linux/mutex.h>

#include <sfu/walk.h>

#include "module.h"

/* Compared as bytes. The inode's address is never followed. */
struct sfu_file_key {
	const void *inode;
	u64 number, size;
	s64 mtime_ns, ctime_ns;
	u32 device, generation;
	unsigned long magic;
};

/* Where a process that has loaded the file also has its .sframe section. */
struct sfu_in_place {
	u64 address, size;
	u32 nr_code;
	struct sfu_segment code[];
};

struct sfu_file {
	/* Written under sfu_files_lock, and read by walks without it. */
	const struct sfu_table __rcu *table;
	const struct sfu_in_place __rcu *in_place; /* set once */
	u8 missing; /* enum sfu_end: why there is no table */
	bool loading;
	u64 table_bytes; /* of the last table, resident or not */
	unsigned long retry_at; /* jiffies */
	uid_t retry_user; /* who must wait until then; SFU_NO_USER: all */

	/* Hints that walks set, each only if it is clear. */
	bool used, wanted;

	/* Fixed. */
	struct sfu_file_key key;
	u64 serial;
	uid_t owner, first_mapper;
	u32 flags; /* SFU_FILE_* */

	atomic_t users; /* maps and loads; raised from 0 only under the lock */

	/* Guarded by sfu_files_lock. */
	struct hlist_node by_key;
	struct list_head resident;
	unsigned long used_at; /* jiffies */
	u8 source; /* enum sfu_table_source */
	bool is_read, has_verdict; /* of the daemon */
	char *name;
	char reason[SFU_REASON_SIZE];

	/* Far from what walks read, since those that are cut write it. */
	atomic_long_t cut_stacks;
};

/* Guards the records, the budget, loads and requests. Nests in mmap_lock. */
extern struct mutex sfu_files_lock;

/* Any context. */
void sfu_file_key_of(const struct inode *inode, struct sfu_file_key *key);

static inline void sfu_file_hold(struct sfu_file *file)
{
	atomic_inc(&file->users);
}

/* A record without users is freed later, by sfu_files_age(). */
static inline void sfu_file_put(struct sfu_file *file)
{
	atomic_dec_return_release(&file->users);
}

static inline bool sfu_file_has_table(const struct sfu_file *file)
{
	return rcu_access_pointer(file->table);
}

unsigned int sfu_files_count(void);

/* With sfu_files_lock held. */
void sfu_file_update_missing(struct sfu_file *file);
void sfu_file_refuse(struct sfu_file *file, const char *reason);

/*
 * These may sleep, and take the lock. @mapped is NULL for the vDSO. The first
 * fails with -ENOMEM, or with -EDQUOT if the mapper has too many records.
 */
struct sfu_file *sfu_file_get(struct file *mapped, struct inode *inode);
void sfu_file_name(struct sfu_file *file, struct file *mapped);
int sfu_file_next_info(struct sfu_file_info *info);
/* Returns whether any record is left that may be freed later. */
bool sfu_files_age(bool idle);
void sfu_files_exit(void);

#endif /* _SFU_FILE_H */
