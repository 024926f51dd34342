// SPDX-License-Identifier: GPL-2.0-only
/* Takes and orders requests. No operation's cost grows with their number. */
#include <err.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "queue.h"

#define NR_QUEUES (2 * NR_STAGES)
#define NR_ID_BUCKETS 65536
#define REQUESTS_PER_CHUNK 1024

/* Files up to 64 KiB, then one class for each doubling, then files that stalled. */
#define SMALLEST_CLASS_SHIFT 16
#define NR_CLASSES 14

/* An account gets no new worker while this many of its old ones cannot be killed. */
#define MAX_UNKILLABLE 16
/* Fewer requests than this are not worth sweeping. */
#define SWEEP_ABOVE 1024

/* One account's part of one queue. */
struct lane {
	struct account *account;
	TAILQ_ENTRY(lane) turn; /* if it has requests */
	size_t nr_requests;
	struct request_list by_class[NR_CLASSES];
};

struct account_state {
	struct account account; /* first, for state_of() */
	size_t references;
	struct lane lanes[NR_QUEUES];
};

struct chunk {
	struct chunk *previous;
	size_t used;
	struct request requests[REQUESTS_PER_CHUNK];
};

static int device;
static TAILQ_HEAD(lane_list, lane) turns[NR_QUEUES];
static void *accounts; /* a tsearch() tree */
static LIST_HEAD(id_bucket, request) * by_id;
static struct request_list by_age = TAILQ_HEAD_INITIALIZER(by_age);
static size_t nr_requests, sweep_credit;
static size_t nr_never_stalled; /* of the requests that wait for a worker */

static struct chunk *last_chunk;
static struct request_list unused = TAILQ_HEAD_INITIALIZER(unused);

/*
 * Workers do not inherit this memory. They must not see other users' file names,
 * and a long queue would make each fork slower.
 */
static void *allocate_private(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED || madvise(memory, size, MADV_DONTFORK))
		err(EXIT_FAILURE, "no memory for requests");
	return memory;
}

static struct request *allocate_request(void)
{
	struct request *request = TAILQ_FIRST(&unused);
	struct chunk *previous = last_chunk;

	nr_requests++;
	if (request) {
		TAILQ_REMOVE(&unused, request, node);
		return request;
	}
	if (!previous || previous->used == REQUESTS_PER_CHUNK) {
		last_chunk = allocate_private(sizeof(*last_chunk));
		last_chunk->previous = previous;
	}
	return &last_chunk->requests[last_chunk->used++];
}

static void release_request(struct request *request)
{
	struct chunk *previous;

	TAILQ_INSERT_HEAD(&unused, request, node);
	if (--nr_requests)
		return;
	while ((previous = last_chunk->previous)) {
		munmap(last_chunk, sizeof(*last_chunk));
		last_chunk = previous;
	}
	last_chunk->used = 0;
	TAILQ_INIT(&unused);
}

static struct account_state *state_of(struct account *account)
{
	return (struct account_state *)account;
}

static int compare_accounts(const void *a, const void *b)
{
	const struct account *left = a, *right = b;

	return (left->id > right->id) - (left->id < right->id);
}

static struct account *account_of(u64 id)
{
	const struct account wanted = { id };
	struct account **found = tfind(&wanted, &accounts, compare_accounts);
	struct account_state *state;
	int queue, i;

	if (found)
		return *found;
	state = allocate(sizeof(*state));
	state->account = wanted;
	for (queue = 0; queue < NR_QUEUES; queue++) {
		state->lanes[queue].account = &state->account;
		for (i = 0; i < NR_CLASSES; i++)
			TAILQ_INIT(&state->lanes[queue].by_class[i]);
	}
	if (!tsearch(state, &accounts, compare_accounts))
		err(EXIT_FAILURE, "no memory for requests");
	return &state->account;
}

void account_get(struct account *account)
{
	state_of(account)->references++;
}

void account_put(struct account *account)
{
	if (--state_of(account)->references)
		return;
	tdelete(account, &accounts, compare_accounts);
	free(account);
}

static int queue_of(enum stage stage, bool urgent)
{
	return 2 * stage + urgent;
}

static int class_of(const struct request *request)
{
	u64 size = request->file.identity.size >> SMALLEST_CLASS_SHIFT;

	if (request->stalled_ms)
		return NR_CLASSES - 1;
	return size ? sfu_min(64 - __builtin_clzll(size), NR_CLASSES - 2) : 0;
}

/* Links or unlinks @request, and sends its account to the back if @yield. */
static void set_queued(struct request *request, bool queued, bool yield)
{
	int queue = queue_of(request->stage, request->urgent);
	struct lane *lane = &state_of(request->account)->lanes[queue];
	struct request_list *list = &lane->by_class[class_of(request)];
	bool in_line = lane->nr_requests;

	request->queued = queued;
	if (request->stage == STAGE_WORKER && !request->stalled_ms)
		nr_never_stalled += queued ? 1 : -1;
	if (queued) {
		TAILQ_INSERT_TAIL(list, request, node);
		lane->nr_requests++;
	} else {
		TAILQ_REMOVE(list, request, node);
		lane->nr_requests--;
	}
	if (in_line && (yield || !lane->nr_requests)) {
		TAILQ_REMOVE(&turns[queue], lane, turn);
		in_line = false;
	}
	if (!in_line && lane->nr_requests)
		TAILQ_INSERT_TAIL(&turns[queue], lane, turn);
}

void queue_add(struct request *request, enum stage stage)
{
	request->stage = stage;
	set_queued(request, true, false);
}

void queue_remove(struct request *request)
{
	set_queued(request, false, true);
}

void queue_requeue(struct request *request)
{
	set_queued(request, true, true);
}

bool queue_all_stalled(void)
{
	return !nr_never_stalled;
}

/*
 * Of the accounts with the fewest workers, the one that has waited longest. Few
 * accounts have any, so the search is short.
 */
static struct lane *next_for_worker(struct lane_list *line)
{
	struct lane *lane, *best = NULL;

	TAILQ_FOREACH(lane, line, turn) {
		if (lane->account->nr_unkillable >= MAX_UNKILLABLE)
			continue;
		if (!lane->account->nr_workers)
			return lane;
		if (!best ||
		    lane->account->nr_workers < best->account->nr_workers)
			best = lane;
	}
	return best;
}

struct request *queue_peek(enum stage stage, bool urgent)
{
	struct lane_list *line = &turns[queue_of(stage, urgent)];
	struct lane *lane = stage == STAGE_WORKER ? next_for_worker(line) :
						    TAILQ_FIRST(line);
	int i;

	for (i = 0; lane && i < NR_CLASSES; i++)
		if (!TAILQ_EMPTY(&lane->by_class[i]))
			return TAILQ_FIRST(&lane->by_class[i]);
	return NULL;
}

static void make_urgent(struct request *request)
{
	bool queued = request->queued;

	if (request->urgent)
		return;
	if (queued)
		set_queued(request, false, false);
	request->urgent = true;
	if (queued)
		set_queued(request, true, false);
	if (request->leader)
		request->leader->urgent = true;
}

static void receive(const struct sfu_request2 *taken)
{
	struct id_bucket *bucket = &by_id[taken->request.id % NR_ID_BUCKETS];
	bool urgent = taken->request.flags & SFU_FILE_URGENT;
	struct request *request;

	LIST_FOREACH(request, bucket, by_id) {
		if (request->file.id != taken->request.id)
			continue;
		if (urgent)
			make_urgent(request);
		return;
	}
	request = allocate_request();
	*request = (struct request){ .file = taken->request,
				     .fsuid = taken->fsuid,
				     .fsgid = taken->fsgid,
				     .account = account_of(taken->account),
				     .urgent = urgent };
	account_get(request->account);
	LIST_INSERT_HEAD(bucket, request, by_id);
	TAILQ_INSERT_TAIL(&by_age, request, by_age);
	queue_add(request, STAGE_LOOKUP);
	/* Two checks for each arrival keep the stale fewer than the others. */
	if (nr_requests > SWEEP_ABOVE)
		sweep_credit += 2;
}

void request_free(struct request *request)
{
	LIST_REMOVE(request, by_id);
	TAILQ_REMOVE(&by_age, request, by_age);
	account_put(request->account);
	release_request(request);
}

void queue_take(void)
{
	struct sfu_request2 taken;

	while (!ioctl(device, SFU_IOC_TAKE2, &taken))
		receive(&taken);
	if (errno != EAGAIN && errno != EINTR)
		err(EXIT_FAILURE, SFU_CONTROL_PATH);
}

bool request_is_stale(const struct request *request)
{
	/* No table has a digest of zero, so this leaves a live request open. */
	struct sfu_answer2 probe = { .answer.id = request->file.id,
				     .flags = SFU_ANSWER_DIGEST };

	return ioctl(device, SFU_IOC_ANSWER2, &probe) && errno == ESTALE;
}

void queue_sweep(void)
{
	size_t count = sfu_min(sweep_credit, 64);
	struct request *request;

	sweep_credit -= count;
	while (count-- && (request = TAILQ_FIRST(&by_age))) {
		TAILQ_REMOVE(&by_age, request, by_age);
		TAILQ_INSERT_TAIL(&by_age, request, by_age);
		if (request->queued && request_is_stale(request)) {
			set_queued(request, false, false);
			request_free(request);
		}
	}
}

void queue_init(int control)
{
	int queue;

	device = control;
	by_id = allocate_private(NR_ID_BUCKETS * sizeof(*by_id));
	for (queue = 0; queue < NR_QUEUES; queue++)
		TAILQ_INIT(&turns[queue]);
}
