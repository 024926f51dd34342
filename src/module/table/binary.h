/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A binary is one version of one mapped file, shared by every process that maps
 * it. It holds no reference to the inode or the mount, and its table can be
 * installed and evicted without touching those processes.
 */
#ifndef _SFU_TABLE_BINARY_H
#define _SFU_TABLE_BINARY_H

#include <linux/fs.h>
#include <linux/llist.h>
#include <linux/rcupdate.h>

#include <uapi/sframe_unwind.h>

#include "base/account.h"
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

enum sfu_binary_bit {
	SFU_BINARY_URGENT, /* a walk or a task is waiting for the fetch */
	SFU_BINARY_HURRIED, /* it is on the list of those that have become so */
	SFU_BINARY_SHARED, /* more than one account has mapped it */
};

struct sfu_binary {
	/* Written under sfu_binaries_lock, and read by walks without it. */
	const struct sfu_table __rcu *table;
	const struct sfu_mapped_sframe __rcu *mapped_sframe; /* set once */
	enum sfu_binary_state state; /* changed only by sfu_binary_event() */
	u64 table_bytes; /* of the last table, resident or not; 0 if unknown */
	u64 retry_account; /* who may not fetch yet; SFU_NO_ACCOUNT means all */
	unsigned long retry_at; /* jiffies: when they may */

	/* Set by walks, which test first so as not to dirty the cache line. */
	bool used; /* since the last tick, by a lookup or a new mapping */
	bool wanted; /* an evicted table is worth fetching again */
	unsigned long bits;
	unsigned long __percpu *many_cuts; /* see sfu_binary_count_cut() */

	/* Constant. */
	struct sfu_binary_key key;
	u64 serial;
	struct sfu_account
		*account; /* the first to map it, which it counts against */
	u32 flags; /* SFU_FILE_* */
	bool findable; /* false if its key may come to stand for other contents */

	/* Guarded by sfu_binaries_lock. */
	struct hlist_node by_key;
	struct sfu_resident *resident; /* has @table */
	struct list_head by_resident;
	struct sfu_daemon_request *request; /* while sframed has it */
	u32 last_table; /* tells whether a new table is the last one again */
	u8 source; /* enum sfu_table_source */
	u8 failures; /* of fetches, since the last that succeeded */
	bool own_sframe_refused; /* so that this is logged only once */
	u64 shown_inode; /* the number that /proc shows */
	char *name; /* set once */
	char reason[SFU_REASON_SIZE];

	/* These are written often, so they are far from what walks read. */
	atomic_t users; /* code maps and fetches; -1 once it is being freed */
	atomic_long_t cuts;
	unsigned long used_at; /* jiffies; for the tick alone */
	struct llist_node hurried;
	struct wait_queue_head fetched;
	struct rcu_head rcu;
};

/*
 * Guards the set of binaries, their states, the resident tables, the fetches and
 * sframed's requests. It is a spinlock, so that a task that maps a new file never
 * waits for one that is being throttled. Mapping a known file does not take it.
 */
extern spinlock_t sfu_binaries_lock;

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
	if (binary)
		atomic_dec_return_release(&binary->users);
}

/* The tick gives a counter on each CPU to a binary in which many walks are cut. */
static inline void sfu_binary_count_cut(struct sfu_binary *binary)
{
	unsigned long __percpu *many_cuts = READ_ONCE(binary->many_cuts);

	if (many_cuts)
		this_cpu_inc(*many_cuts);
	else
		atomic_long_inc(&binary->cuts);
}

static inline bool sfu_binary_has_table(const struct sfu_binary *binary)
{
	return rcu_access_pointer(binary->table);
}

static inline bool sfu_binary_is_fetching(const struct sfu_binary *binary)
{
	return sfu_state_is_fetching(READ_ONCE(binary->state));
}

/* Any context but NMI. Holds the binary of @inode, which is NULL for the vDSO. */
struct sfu_binary *sfu_binary_find(const struct inode *inode, u64 account);

/* With sfu_binaries_lock held. */
void sfu_binary_event(struct sfu_binary *binary, enum sfu_binary_event event);
/* Records, counts and logs why a table for @binary was not accepted. */
void sfu_binary_refuse(struct sfu_binary *binary, const char *reason);
/* @binary must have no table, and -1 users. */
void sfu_binary_destroy(struct sfu_binary *binary);

/*
 * With that lock held, under RCU, or in the tick, which alone frees binaries.
 * Returns the next in order of creation; the first follows serial 0.
 */
struct sfu_binary *sfu_binary_after(unsigned long serial);

/*
 * These may sleep. The first finds or creates the binary. It fails with -ENOMEM,
 * or with -EDQUOT if @account has too many. @mapped is NULL for the vDSO.
 */
struct sfu_binary *sfu_binary_get(struct inode *inode, u64 account);
void sfu_binary_set_name(struct sfu_binary *binary, struct file *mapped);

/* Any context. An unprivileged user decides what such a filesystem reports. */
bool sfu_is_user_controlled(const struct super_block *sb);

#endif /* _SFU_TABLE_BINARY_H */
