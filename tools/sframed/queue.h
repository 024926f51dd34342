/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The requests that sframed has taken from the module, and the order in which they
 * are served: accounts take turns, and of one account's files the small go first.
 */
#ifndef _SFRAMED_QUEUE_H
#define _SFRAMED_QUEUE_H

#include <sys/queue.h>

#include "common/control.h"

/* What a request waits for. Each stage has one queue for urgent requests, one not. */
enum stage { STAGE_LOOKUP, STAGE_WORKER, NR_STAGES };

/* The user or container that maps a file. */
struct account {
	u64 id;
	u32 nr_workers;
	u32 nr_unkillable; /* workers that were killed, and have not ended */
	u64 stalled_at_ms; /* when a worker was last found stalled, or 0 */
};

TAILQ_HEAD(request_list, request);

struct request {
	struct sfu_request file;
	u32 fsuid, fsgid;
	struct account *account;
	bool urgent;

	u64 prepared_stamp; /* as it was when the cache was searched */
	bool not_prepared; /* a worker has found no prepared table */
	bool may_link; /* the bytes that were read belong to the identity */
	bool trust_uuid; /* no user can have chosen the filesystem's UUID */
	bool start_failed;
	u32 nr_preemptions;
	u64 stalled_ms; /* spent by workers that stalled and were preempted */

	/* The request whose worker is converting an equal file, or NULL. */
	struct request *leader;
	TAILQ_ENTRY(request) node; /* in a queue, or among a job's followers */

	/* For queue.c only. */
	bool queued;
	enum stage stage;
	LIST_ENTRY(request) by_id;
	TAILQ_ENTRY(request) by_age;
};

static inline bool request_is_large(const struct request *request)
{
	return request->file.identity.size > 4 << 20;
}

void queue_init(int control);
/*
 * Takes every request that the module has. The module gives up on a daemon that
 * does not, so call this between the steps of any long work. It frees no request.
 */
void queue_take(void);

/* The request whose turn it is, which stays queued; or NULL. */
struct request *queue_peek(enum stage stage, bool urgent);
/* These two send the request's account to the back of the line. */
void queue_remove(struct request *request);
void queue_requeue(struct request *request);
void queue_add(struct request *request, enum stage stage);
/* Has every file that waits for a worker made one stall before? */
bool queue_all_stalled(void);

/* Frees a request that is not queued. */
void request_free(struct request *request);
/* Has the module dropped the request? */
bool request_is_stale(const struct request *request);
/* Frees some stale requests, so that they cannot pile up behind slow work. */
void queue_sweep(void);

void account_get(struct account *account);
void account_put(struct account *account);

#endif /* _SFRAMED_QUEUE_H */
