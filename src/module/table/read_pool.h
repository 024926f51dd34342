/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The only place where the module reads files. A read may block for ever (FUSE,
 * NFS), so one user and filesystem get only a few of the readers, and cannot
 * stall the others. Each read holds a module reference, so that rmmod fails
 * instead of waiting for it.
 */
#ifndef _SFU_TABLE_READ_POOL_H
#define _SFU_TABLE_READ_POOL_H

#include <linux/fs.h>

#include <sfu/sframe.h>

struct sfu_file_read {
	/* Exactly one of these is called, with no lock held. Both may sleep. */
	void (*run)(struct sfu_file_read *read);
	void (*cancel)(struct sfu_file_read *read);
	uid_t owner; /* the user whose share of the readers it takes */
	uid_t opener; /* the user whose quota of waiting reads it counts against */
	const void *filesystem; /* only compared */

	struct list_head node;
	unsigned long queued_at; /* jiffies */
};

/* These may sleep. */
int sfu_read_pool_init(void);
void sfu_read_pool_exit(void);
/* Fails if the opener has too many reads waiting, or during rmmod. */
bool sfu_read_pool_submit(struct sfu_file_read *read);
/* A waiting read keeps a mount busy, so this cancels old ones, or @all. */
void sfu_read_pool_expire(bool all);

/* The contents of @file. Only a run() function may read from the result. */
struct sfu_source sfu_file_source(struct file *file);

#endif /* _SFU_TABLE_READ_POOL_H */
