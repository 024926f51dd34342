/* SPDX-License-Identifier: GPL-2.0-only */
/* The queue of requests for tables, which sframed takes and answers. */
#ifndef _SFU_TABLE_DAEMON_H
#define _SFU_TABLE_DAEMON_H

#include <linux/poll.h>

#include "table/binary.h"

struct sfu_daemon_request {
	u64 id;
	struct sfu_binary *binary;
	struct file *file; /* for sframed to read; NULL for the vDSO */
	const struct super_block *sb; /* of the mapped file; NULL for the vDSO */
	u32 head_hash;
	/* Called under sfu_binaries_lock if the request ends with no answer. */
	void (*unanswered)(struct sfu_daemon_request *request);

	/* Guarded by sfu_binaries_lock. */
	struct list_head node;
	unsigned long queued_at; /* jiffies */
	bool taken;
};

/* Any context. */
bool sfu_daemon_is_attached(void);
bool sfu_daemon_is_current(void);
/*
 * Has a task of the current user timed out on sframed, and has sframed answered
 * nothing since? If so, that user's other tasks do not wait for it.
 */
bool sfu_daemon_is_overdue(void);

/* Any context but NMI. Call it when the current task's wait has timed out. */
void sfu_daemon_mark_overdue(void);

/* With sfu_binaries_lock held. The first fails if sframed is not attached. */
bool sfu_daemon_queue(struct sfu_daemon_request *request);
/* Takes the request that sframed answers off the queue, or returns an ERR_PTR. */
struct sfu_daemon_request *sfu_daemon_dequeue(struct file *device, u64 id);

/* These may sleep. @device is the control device, as sframed has opened it. */
int sfu_daemon_attach(struct file *device);
void sfu_daemon_detach(struct file *device);
__poll_t sfu_daemon_poll(struct file *device, poll_table *wait);
/* Sets *@ask_again if requests have expired since the last call. */
int sfu_daemon_take(struct file *device, struct sfu_request *info,
		    bool *ask_again);
/* Returns a new descriptor for the file of a request that was taken. */
int sfu_daemon_open(struct file *device, u64 id);
void sfu_daemon_expire(bool all);

#endif /* _SFU_TABLE_DAEMON_H */
