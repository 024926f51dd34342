/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A binary is one version of one mapped file, shared by every process that maps
 * it. It holds no reference to the inode or the mount, and its table can be
 * installed and evicted without touching those processes.
 */
#ifndef _SFU_TABLE_BINARY_H
#define _SFU_TABLE_BINARY_H

#include <linux/fs.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>

#include <uapi/sframe_unwind.h>

#include "table/state.h"

/* Identifies a version of a file. @inode is compared, never dereferenced. */
struct sfu_binary_key {
	const void *inode;
	u64 number, size;
	s64 mtime_ns, ctime_ns;
	u32 device, generation;
	unsigned long magic;
};

/*
 * Where a process that has loaded the binary maps its .sframe section. Walks
 * read the section from there while no table is resident.
 */
struct sfu_mapped_sframe {
	u64 address, size;
	u32 nr_code;
	struct sfu_segment code[];
};

struct sfu_binary {
	/* Written under sfu_binaries_lock, and read by walks without it. */
	const struct sfu_table __rcu *table;
	const struct sfu_mapped_sframe __rcu *mapped_sframe; /* set once */
	enum sfu_binary_state state; /* changed only by sfu_binary_event() */
	uid_t retry_user; /* who may not fetch yet; SFU_NO_USER means everyone */
	unsigned long retry_at; /* jiffies: when they may */
	u64 table_bytes; /* of the last table, resident or not; 0 if unknown */

	/* Set by walks, which test first so as not to dirty the cache line. */
	bool used; /* the table was looked up since the last tick */
	bool wanted; /* an evicted table is worth fetching again */

	/* Constant. */
	struct sfu_binary_key key;
	u64 serial;
	uid_t owner; /* the user whose share of the budget its table takes */
	uid_t first_opener; /* the user whose quota of binaries it counts against */
	u32 flags; /* SFU_FILE_* */

	/* Held by code maps and fetches. Raised from 0 only under the lock. */
	atomic_t users;

	/* Guarded by sfu_binaries_lock. */
	struct hlist_node by_key;
	struct list_head resident;
	unsigned long used_at; /* jiffies */
	u8 source; /* enum sfu_table_source */
	bool own_sframe_refused; /* so that this is logged only once */
	char *name;
	char reason[SFU_REASON_SIZE];

	/* Walks that are cut write this, so it is far from what walks read. */
	atomic_long_t cut_stacks;
};

/*
 * Guards the set of binaries, their states, the resident tables, the fetches and
 * sframed's requests. Taken inside the mmap lock and a process's lock.
 */
extern struct mutex sfu_binaries_lock;

/* Any context. */
void sfu_binary_key_of(const struct inode *inode, struct sfu_binary_key *key);
unsigned int sfu_binaries_count(void);

static inline void sfu_binary_hold(struct sfu_binary *binary)
{
	atomic_inc(&binary->users);
}

/* A binary without users is freed later, by sfu_binaries_age(). */
static inline void sfu_binary_put(struct sfu_binary *binary)
{
	atomic_dec_return_release(&binary->users);
}

static inline void sfu_binary_count_cut(struct sfu_binary *binary)
{
	atomic_long_inc(&binary->cut_stacks);
}

static inline bool sfu_binary_has_table(const struct sfu_binary *binary)
{
	return rcu_access_pointer(binary->table);
}

static inline bool sfu_binary_is_fetching(const struct sfu_binary *binary)
{
	return sfu_state_is_fetching(READ_ONCE(binary->state));
}

/* With sfu_binaries_lock held. */
void sfu_binary_event(struct sfu_binary *binary, enum sfu_binary_event event);
/* Records, counts and logs why a table for @binary was not accepted. */
void sfu_binary_refuse(struct sfu_binary *binary, const char *reason);
/* Returns the next binary in order of creation; the first follows serial 0. */
struct sfu_binary *sfu_binary_after(unsigned long serial);
/* @binary must have neither users nor a resident table. */
void sfu_binary_destroy(struct sfu_binary *binary);

/*
 * These may sleep, and take the lock. @mapped is NULL for the vDSO. The first
 * finds or creates the binary. It fails with -ENOMEM, or with -EDQUOT if the
 * file's opener has too many.
 */
struct sfu_binary *sfu_binary_get(struct file *mapped, struct inode *inode);
void sfu_binary_set_name(struct sfu_binary *binary, struct file *mapped);

#endif /* _SFU_TABLE_BINARY_H */
