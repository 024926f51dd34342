/* SPDX-License-Identifier: GPL-2.0-only */
/* The daemon's side of loads, and tables that user space hands in. */
#ifndef _SFU_REQUEST_H
#define _SFU_REQUEST_H

#include <linux/poll.h>

#include "load.h"

/* Any context. */
bool sfu_daemon_is_attached(void);
bool sfu_daemon_has_requests(void);
bool sfu_daemon_is_current(void);

/* With sfu_files_lock held. False if there is no daemon. */
bool sfu_request_queue(struct sfu_pending *load);

/* These may sleep. @handle is the daemon's open device. */
int sfu_daemon_attach(struct file *handle);
void sfu_daemon_detach(struct file *handle);
__poll_t sfu_request_poll(struct file *handle, poll_table *wait);
int sfu_request_take(struct file *handle, struct sfu_request *request);
int sfu_request_open(struct file *handle, u64 id);
int sfu_request_answer(struct file *handle, struct sfu_answer *answer);
void sfu_requests_expire(bool all);
int sfu_table_load(struct sfu_load *load);

#endif /* _SFU_REQUEST_H */
