/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The queue of requests for tables, which sframed takes and answers. It takes them
 * all at once, and decides for itself in which order to convert them.
 */
#ifndef _SFU_TABLE_DAEMON_H
#define _SFU_TABLE_DAEMON_H

#include <linux/poll.h>

#include "table/binary.h"

struct sfu_daemon_request {
	u64 id;
	struct sfu_binary *binary;
	const struct sfu_account *account;
	struct file *mapped; /* NULL for the vDSO */
	struct file *file; /* the same, newly opened for sframed to read */
	u32 head_hash;
	/* Called, and may sleep, if the request ends with no answer. */
	void (*unanswered)(struct sfu_daemon_request *request);

	/* Guarded by sfu_binaries_lock. */
	struct hlist_node by_id;
	struct list_head untaken; /* empty unless sframed has yet to see it */
	unsigned long queued_at; /* jiffies */
	bool urgent;
	bool taken,
		may_repeat; /* version 1 of the ABI hands it out only once */
};

/* Any context. */
bool sfu_daemon_is_attached(void);
bool sfu_daemon_is_current(void);
/* Has sframed left the device readable for so long that it must have stopped? */
bool sfu_daemon_is_stalled(void);
bool sfu_daemon_has_urgent(void);
/* Tells sframed that @binary, which must have users, has become urgent. */
void sfu_daemon_hurry(struct sfu_binary *binary);

/* Any context but NMI. Makes the device readable, to see that sframed is alive. */
void sfu_daemon_wake(void);
/* Around an answer, during which sframed cannot take requests. */
void sfu_daemon_begin_answer(void);
void sfu_daemon_end_answer(void);

/* With sfu_binaries_lock held. The first fails if sframed is not attached. */
bool sfu_daemon_queue(struct sfu_daemon_request *request);
/* Returns a request that sframed has taken, or an ERR_PTR. */
struct sfu_daemon_request *sfu_daemon_find(struct file *device, u64 id);
void sfu_daemon_dequeue(struct sfu_daemon_request *request);

/* These may sleep. @device is the control device, as sframed has opened it. */
int sfu_daemon_attach(struct file *device);
void sfu_daemon_detach(struct file *device);
__poll_t sfu_daemon_poll(struct file *device, poll_table *wait);
/* Sets *@ask_again if requests have expired since the last call. */
int sfu_daemon_take(struct file *device, struct sfu_request2 *info,
		    bool may_repeat, bool *ask_again);
/* Returns a new descriptor for the file of a request that was taken. */
int sfu_daemon_open(struct file *device, u64 id);
void sfu_daemon_expire(bool all);
void sfu_daemon_exit(void);

#endif /* _SFU_TABLE_DAEMON_H */
