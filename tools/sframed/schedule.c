// SPDX-License-Identifier: GPL-2.0-only
/*
 * Serves requests from the cache, and shares the slots for workers. A worker is
 * preempted by killing it, so that --jobs also bounds the workers' memory.
 */
#include <errno.h>
#include <string.h>

#include "answer.h"
#include "job.h"
#include "prepared.h"
#include "schedule.h"

#define START_RETRY_MS 250
#define MAX_TURN_SHIFT 8
#define STALL_MEMORY_MS 2000

static u64 retry_at_ms;

static bool answer_from_cache(const struct request *request)
{
	static const char how[] = "from the cache";
	struct cached entry;
	struct table table;

	if (!(request->file.flags & SFU_FILE_STABLE))
		return false;
	if (cache_find_linked(request, &entry))
		return answer_cached(request, &entry, how);
	if (!cache_read_v1(request, &table))
		return false;
	answer_table(request, &table, how);
	table_release(&table);
	return true;
}

static bool look_up(bool urgent)
{
	struct request *request = queue_peek(STAGE_LOOKUP, urgent);

	if (!request)
		return false;
	queue_remove(request);
	request->prepared_stamp = prepared_stamp();
	if (answer_from_cache(request))
		request_free(request);
	else
		queue_add(request, STAGE_WORKER);
	return true;
}

static bool has_stalled_lately(const struct account *account)
{
	return account->stalled_at_ms &&
	       now_ms() - account->stalled_at_ms < STALL_MEMORY_MS;
}

/* Urgent files that stall would keep other accounts' background work out for ever. */
static bool goes_before(const struct request *urgent,
			const struct request *background)
{
	return !has_stalled_lately(urgent->account) ||
	       has_stalled_lately(background->account);
}

/*
 * How long a stalled worker keeps its slot from a file that has stalled too. The
 * turns grow, or a dead filesystem would cause a steady stream of forks. But a
 * healthy file may be behind that one in the queue, and must not wait them out.
 */
static u64 stalled_turn_ms(const struct request *next)
{
	return queue_all_stalled() ? sfu_max(next->stalled_ms, JOB_TURN_MS) : 0;
}

static bool must_yield(const struct job *job, const struct request *to)
{
	const struct request *request = job->request;
	u32 held = job->account->nr_workers, other = to->account->nr_workers;
	u64 turn_ms, age_ms = now_ms() - job->started_ms;

	if (to->urgent && !request->urgent && goes_before(to, request))
		return true;
	/* One account's stalled files do not keep preempting each other. */
	if (job_is_stalled(job))
		return !to->stalled_ms ||
		       (held > other && age_ms >= stalled_turn_ms(to));
	if (request->urgent && !to->urgent)
		return false;
	/* Each turn is twice the last, so that a long conversion does finish. */
	turn_ms = JOB_TURN_MS
		  << sfu_min(request->nr_preemptions, MAX_TURN_SHIFT);
	return held > other + 1 || (held > other && age_ms >= turn_ms);
}

/* Which of two workers is the smaller loss? */
static bool is_cheaper(const struct job *a, const struct job *b)
{
	if (job_is_stalled(a) != job_is_stalled(b))
		return job_is_stalled(a);
	if (a->request->urgent != b->request->urgent)
		return b->request->urgent;
	return a->started_ms > b->started_ms;
}

/*
 * Background work on large files, and on small ones, each leaves a slot free. So
 * urgent work seldom has to preempt, and a small file need not wait for a large one.
 */
static bool is_in_same_limit(const struct job *job, const struct request *with)
{
	return job->request && !job->request->urgent && !with->urgent &&
	       request_is_large(job->request) == request_is_large(with);
}

static void preempt_for(const struct request *request, bool at_limit)
{
	struct job *job, *victim = NULL;

	for_each_job(job) {
		if (!job->pid)
			continue;
		/* A slot is about to become free. */
		if (!job->request)
			return;
		if ((!at_limit || is_in_same_limit(job, request)) &&
		    must_yield(job, request) &&
		    (!victim || is_cheaper(job, victim)))
			victim = job;
	}
	if (victim)
		job_preempt(victim);
}

/* A slot for @request. If there is none, this may begin to free one. */
static struct job *find_slot(const struct request *request)
{
	struct job *job, *unused = NULL;
	u32 nr_alike = 0;
	bool at_limit;

	for_each_job(job) {
		if (!job->pid)
			unused = job;
		else
			nr_alike += is_in_same_limit(job, request);
	}
	at_limit = nr_alike >= sfu_max(nr_jobs - 1, 1);
	if (unused && !at_limit)
		return unused;
	preempt_for(request, at_limit);
	return NULL;
}

static bool start_worker(bool urgent)
{
	struct request *request = queue_peek(STAGE_WORKER, urgent);
	struct job *job;

	if (!request || (retry_at_ms && now_ms() < retry_at_ms))
		return false;
	retry_at_ms = 0;
	if (request_is_stale(request)) {
		queue_remove(request);
		request_free(request);
		return true;
	}
	job = find_slot(request);
	if (!job)
		return false;
	if (job_start(job, request)) {
		queue_remove(request);
		return true;
	}
	/* A lack of processes, descriptors or memory passes. */
	if (!request->start_failed)
		log_error(request->file.name, "no worker can start yet: %s",
			  strerror(errno));
	request->start_failed = true;
	retry_at_ms = now_ms() + START_RETRY_MS;
	return false;
}

static bool start_background_early(void)
{
	struct request *urgent = queue_peek(STAGE_WORKER, true);
	struct request *background = queue_peek(STAGE_WORKER, false);

	return urgent && background && !goes_before(urgent, background) &&
	       start_worker(false);
}

int schedule(void)
{
	bool has_workers = false;
	struct job *job;

	queue_sweep();
	for_each_job(job) {
		if (job->pid)
			job_supervise(job);
		has_workers |= job->pid != 0;
	}
	if (start_background_early() || start_worker(true) || look_up(true) ||
	    start_worker(false) || look_up(false))
		return 0;
	if (has_workers || queue_peek(STAGE_WORKER, true) ||
	    queue_peek(STAGE_WORKER, false))
		return JOB_CHECK_MS;
	return -1;
}
