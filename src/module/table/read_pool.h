/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The threads that read, open and close files. Any of that may block for ever
 * (FUSE, NFS), so one account or filesystem gets only a few of the readers, and
 * cannot stall the others. Each read holds a module reference, so that rmmod
 * fails instead of waiting for it.
 */
#ifndef _SFU_TABLE_READ_POOL_H
#define _SFU_TABLE_READ_POOL_H

#include <linux/fs.h>

#include <sfu/sframe.h>

#include "base/account.h"

struct sfu_file_read {
	/* Exactly one of these is called, with no lock held. Both may sleep. */
	void (*run)(struct sfu_file_read *read);
	void (*cancel)(struct sfu_file_read *read);
	struct sfu_account *account;
	/* NULL for a read of a process's memory, which that process can stall. */
	const struct super_block *filesystem;

	struct list_head node;
	unsigned long queued_at; /* jiffies */
};

/* These may sleep. */
int sfu_read_pool_init(void);
void sfu_read_pool_exit(void);
/* Fails if the account has too many reads waiting, or during rmmod. */
bool sfu_read_pool_submit(struct sfu_file_read *read);
/* A waiting read keeps a mount busy, so this cancels old ones, or @all. */
void sfu_read_pool_expire(bool all);

/* The contents of @file. Reading from the result may sleep for ever. */
struct sfu_source sfu_file_source(struct file *file);

#endif /* _SFU_TABLE_READ_POOL_H */
