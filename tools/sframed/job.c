// SPDX-License-Identifier: GPL-2.0-only
/* Follows each worker from its start to the answer, and caches what it made. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "answer.h"
#include "input.h"
#include "job.h"
#include "priority.h"

#define CHECKS_TO_STALL 4

#define BY_CONTENT "found by its content"

/* A worker that SIGKILL has not ended. It no longer has a slot. */
struct unkillable {
	pid_t pid;
	struct account *account;
};

struct job jobs[MAX_JOBS];
u32 nr_jobs;

static int device, epoll;
static u64 timeout_ms;
static VECTOR(struct unkillable) unkillables;

u64 now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ull + now.tv_nsec / 1000000;
}

void jobs_init(int control, int events, u32 count, u64 timeout_s)
{
	device = control;
	epoll = events;
	nr_jobs = count;
	timeout_ms = timeout_s * 1000;
}

static enum worker_task task_for(const struct request *request)
{
	u64 size = request->file.identity.size;

	if (request->file.flags & SFU_FILE_VDSO || size > MAX_COPY_SIZE)
		return TASK_CONVERT_IN_PLACE;
	/* One more worker costs far less than a needless copy and hash. */
	if (request_is_large(request) && request->prepared_stamp &&
	    !request->not_prepared)
		return TASK_FIND_PREPARED;
	return TASK_CONVERT_COPY;
}

static void restart_clock(struct job *job)
{
	job->deadline_ms = now_ms() + timeout_ms -
			   sfu_min(job->request->stalled_ms, timeout_ms);
}

static void stop_listening(struct job *job)
{
	if (job->listening)
		epoll_ctl(epoll, EPOLL_CTL_DEL, job->channel, NULL);
	job->listening = false;
}

static void close_descriptors(struct job *job)
{
	stop_listening(job);
	close(job->channel);
	close(job->result);
	close(job->copy);
}

bool job_start(struct job *job, struct request *request)
{
	struct epoll_event event = { EPOLLIN, { .ptr = job } };
	int ends[2] = { -1, -1 }, error;
	pid_t pid = -1;

	*job = (struct job){ .task = task_for(request),
			     .result = memfd_create("result", MFD_CLOEXEC),
			     .copy = memfd_create("copy", MFD_CLOEXEC) };
	job->listening =
		job->result >= 0 && job->copy >= 0 &&
		!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) &&
		!epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event);
	job->channel = ends[0];
	if (job->listening)
		pid = worker_start(request, &(struct worker_setup){
						    job->task, device, ends[1],
						    job->result, job->copy });
	error = errno;
	close(ends[1]);
	if (pid < 0) {
		close_descriptors(job);
		errno = error;
		return false;
	}
	job->pid = pid;
	job->request = request;
	job->account = request->account;
	account_get(job->account);
	job->account->nr_workers++;
	TAILQ_INIT(&job->followers);
	job->started_ms = now_ms();
	job->checked_ms = job->started_ms;
	restart_clock(job);
	return true;
}

static void free_slot(struct job *job)
{
	close_descriptors(job);
	job->account->nr_workers--;
	account_put(job->account);
	job->pid = 0;
	job->request = NULL;
}

static void set_idle(struct job *job, bool idle)
{
	if (job->idle_priority != idle)
		priority_set(job->pid, idle);
	job->idle_priority = idle;
}

/* The slot stays taken until the worker has ended. */
static void kill_worker(struct job *job)
{
	stop_listening(job);
	kill(job->pid, SIGKILL);
	/* It needs the CPU to exit. */
	set_idle(job, false);
	job->request = NULL;
}

static struct request *take_follower(struct job *job)
{
	struct request *follower = TAILQ_FIRST(&job->followers);

	if (follower) {
		TAILQ_REMOVE(&job->followers, follower, node);
		follower->leader = NULL;
	}
	return follower;
}

static void requeue_followers(struct job *job)
{
	struct request *follower;

	while ((follower = take_follower(job)))
		queue_add(follower, STAGE_WORKER);
}

/* The followers try for themselves, since the failure may be this worker's own. */
static void fail_job(struct job *job, const char *why, bool temporary)
{
	requeue_followers(job);
	answer_failure(job->request, why, temporary);
	request_free(job->request);
}

bool job_is_stalled(const struct job *job)
{
	return job->times_asleep >= CHECKS_TO_STALL;
}

void job_preempt(struct job *job)
{
	struct request *request = job->request;

	requeue_followers(job);
	if (job_is_stalled(job))
		request->stalled_ms += now_ms() - job->started_ms;
	else if (now_ms() - job->started_ms >= JOB_TURN_MS)
		request->nr_preemptions++;
	queue_requeue(request);
	kill_worker(job);
}

static void link_if_final(const struct request *request,
			  const struct digest *key, u32 flags)
{
	if (request->may_link && flags & ENTRY_FINAL)
		cache_link(request, key);
}

static struct job *find_leader(const struct job *job)
{
	struct job *other;

	for_each_job(other)
		if (other != job && other->request &&
		    other->last_report == REPORT_SHARED &&
		    !memcmp(&other->key, &job->key, sizeof(job->key)))
			return other;
	return NULL;
}

/* Spares the worker its conversion, if an equal file has had one or is having it. */
static void share(struct job *job)
{
	struct request *request = job->request;
	struct job *leader = find_leader(job);
	struct cached entry;

	if (leader) {
		request->leader = leader->request;
		request->leader->urgent |= request->urgent;
		TAILQ_INSERT_TAIL(&leader->followers, request, node);
	} else if (cache_find(&job->key, &entry) &&
		   answer_cached(request, &entry, BY_CONTENT)) {
		link_if_final(request, &job->key, entry.header.flags);
		request_free(request);
	} else {
		send(job->channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
		return;
	}
	kill_worker(job);
}

static bool is_in_order(const struct job *job, u32 kind)
{
	if (kind == REPORT_OPENED || kind == REPORT_READ)
		return kind > job->last_report;
	return (kind == REPORT_SHARED || kind == REPORT_PRIVATE) &&
	       job->last_report == REPORT_READ &&
	       job->task == TASK_CONVERT_COPY;
}

static void take_report(struct job *job, const struct report *report)
{
	job->last_report = report->kind;
	job->times_asleep = 0;
	if (report->kind == REPORT_OPENED) {
		set_idle(job, !job->request->urgent);
	} else if (report->kind == REPORT_READ) {
		close(job->copy);
		job->copy = -1;
		job->content = report->content;
		job->request->may_link = report->may_link;
		job->request->trust_uuid = report->trust_uuid;
	} else {
		stop_listening(job);
	}
	if (report->kind == REPORT_SHARED) {
		job->key = cache_content_key(&job->content, report->debug_stamp);
		share(job);
	}
}

void job_listen(struct job *job)
{
	struct report report;
	ssize_t size;

	while (job->listening) {
		size = recv(job->channel, &report, sizeof(report), MSG_DONTWAIT);
		if (size < 0 && errno == EAGAIN)
			return;
		if (size == sizeof(report) && is_in_order(job, report.kind))
			take_report(job, &report);
		else
			stop_listening(job);
	}
}

/* Returns whether the table is now in the cache, under the job's key. */
static bool cache_table(struct job *job, const struct table *table)
{
	if (!table_exists(table) || table->flags & ENTRY_PREPARED)
		return false;
	if (job->last_report != REPORT_SHARED) {
		/* Only a link could lead to it. */
		if (!job->request->may_link || !(table->flags & ENTRY_FINAL))
			return false;
		job->key = cache_private_key(job->request);
	}
	return cache_write(&job->key, table);
}

static void publish(struct job *job, struct table *table)
{
	const char *how = table->flags & ENTRY_PREPARED ? "prepared" :
							  "converted";
	struct request *follower;
	bool cached;

	table_compute_digest(table);
	cached = answer_table(job->request, table, how) &&
		 cache_table(job, table);
	if (cached)
		link_if_final(job->request, &job->key, table->flags);
	while ((follower = take_follower(job))) {
		answer_table(follower, table, BY_CONTENT);
		if (cached)
			link_if_final(follower, &job->key, table->flags);
		request_free(follower);
		queue_take();
	}
	request_free(job->request);
}

/* The same file would cause the same crash again. */
static bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT ||
	       signal == SIGILL || signal == SIGFPE || signal == SIGTRAP ||
	       signal == SIGXFSZ;
}

static void finish_job(struct job *job, int status)
{
	struct error_message message;
	struct table table;

	if (WIFSIGNALED(status)) {
		fail(&message, "the worker died: %s",
		     strsignal(WTERMSIG(status)));
		fail_job(job, message.text, !is_crash(WTERMSIG(status)));
		return;
	}
	if (status || !table_read(&table, job->result, 0,
				  lseek(job->result, 0, SEEK_END))) {
		fail_job(job, "the worker failed", true);
		return;
	}
	if (job->task == TASK_FIND_PREPARED && !table_exists(&table)) {
		job->request->not_prepared = true;
		queue_add(job->request, STAGE_WORKER);
	} else {
		publish(job, &table);
	}
	table_release(&table);
}

static void reap(pid_t pid)
{
	struct unkillable *gone;
	struct job *job;
	int status;

	for_each_job(job) {
		if (job->pid != pid)
			continue;
		/* First, since a report can make us signal the pid. */
		job_listen(job);
		waitpid(pid, &status, 0);
		if (job->request)
			finish_job(job, status);
		free_slot(job);
		return;
	}
	waitpid(pid, &status, 0);
	vector_for_each(gone, &unkillables) {
		if (gone->pid != pid)
			continue;
		gone->account->nr_unkillable--;
		account_put(gone->account);
		*gone = unkillables.items[--unkillables.count];
		return;
	}
}

void jobs_reap(void)
{
	siginfo_t ended;

	while (!waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) &&
	       ended.si_pid) {
		reap(ended.si_pid);
		queue_take();
	}
}

static void abandon(struct job *job)
{
	/* Otherwise it would keep all that it has read so far. */
	if (job->copy >= 0 && ftruncate(job->copy, 0))
		log_error(NULL, "cannot free a copy: %s", strerror(errno));
	account_get(job->account);
	job->account->nr_unkillable++;
	vector_add(&unkillables, (struct unkillable){ job->pid, job->account });
	free_slot(job);
}

void job_supervise(struct job *job)
{
	u64 now = now_ms();

	if (job->request && job->request->urgent && job->idle_priority) {
		set_idle(job, false);
		restart_clock(job);
	}
	if (now - job->checked_ms < JOB_CHECK_MS)
		return;
	job->checked_ms = now;
	job->times_asleep = is_asleep(job->pid) ? job->times_asleep + 1 : 0;
	if (job_is_stalled(job))
		job->account->stalled_at_ms = now;
	if (!job->request) {
		if (job_is_stalled(job))
			abandon(job);
	} else if (now >= job->deadline_ms) {
		fail_job(job, "the worker ran out of time", true);
		kill_worker(job);
	}
}
