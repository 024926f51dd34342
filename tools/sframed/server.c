// SPDX-License-Identifier: GPL-2.0-only
/*
 * sframed's event loop: takes requests, runs workers, and answers the module.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "cache.h"
#include "convert/convert.h"
#include "prepared.h"
#include "server.h"
#include "worker.h"

#define MAX_JOBS 64
/* A job that has run this long no longer counts towards --jobs. */
#define SLOW_MS 1000

/* The conversion of one file, which a worker runs. */
struct job {
	bool taken; /* false if this entry is unused */
	pid_t pid; /* 0 until a worker has started */
	int result;
	u64 started_ms;
	struct sfu_request request;
	struct entry_key key;
};

struct server {
	int control;
	const struct server_options *options;
	struct job jobs[MAX_JOBS];
};

#define for_each_job(job, server) \
	for (job = (server)->jobs; job < (server)->jobs + MAX_JOBS; job++)

static u64 now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ull + now.tv_nsec / 1000000;
}

/* Returns whether the module took a table. */
static bool answer(struct server *server, const struct job *job,
		   struct sfu_answer *reply, const char *how)
{
	const char *name = job->request.name;
	bool has_table = reply->table.sframe_size;

	if (ioctl(server->control, SFU_IOC_ANSWER, reply)) {
		/* The request has expired, or nobody maps the file any more. */
		if (errno != ESTALE)
			log_error(name, "the module refused its table: %s",
				  errno == EBADMSG ? reply->reason :
						     strerror(errno));
		return false;
	}
	if (server->options->verbose)
		log_error(name, "%s", has_table ? how : reply->reason);
	return has_table;
}

static void answer_failure(struct server *server, const struct job *job,
			   const char *why)
{
	struct sfu_answer reply = { .id = job->request.id };

	snprintf(reply.reason, sizeof(reply.reason), "%s", why);
	if (!server->options->verbose)
		log_error(job->request.name, "%s", why);
	answer(server, job, &reply, NULL);
}

static bool answer_from_cache(struct server *server, const struct job *job)
{
	struct sfu_answer reply = { .id = job->request.id };
	struct blob entry;
	bool valid;
	u32 flags;

	if (!(job->request.flags & SFU_FILE_STABLE) ||
	    !cache_read(&job->key, &entry))
		return false;
	valid = entry_parse(&entry, &job->key, &reply, &flags);
	if (valid)
		answer(server, job, &reply, "from the cache");
	free(entry.data);
	return valid;
}

/* Sets errno if it fails. */
static bool start_worker(struct server *server, struct job *job)
{
	pid_t pid;

	job->result = memfd_create("entry", MFD_CLOEXEC);
	if (job->result < 0)
		return false;
	pid = worker_start(server->control, &job->request, &job->key,
			   job->result);
	if (pid < 0) {
		close(job->result);
		return false;
	}
	job->pid = pid;
	job->started_ms = now_ms();
	return true;
}

static void start_job(struct server *server, struct job *job)
{
	job->key = (struct entry_key){ .identity = job->request.identity,
				       .prepared_stamp = prepared_stamp(),
				       .converter_revision = CONVERTER_REVISION,
				       .arch = SFU_HOST_ARCH };
	if (answer_from_cache(server, job))
		return;
	job->taken = true;
	/*
	 * Do not answer with a failure, which the module would remember. A lack
	 * of processes or memory is temporary, and supervise() will retry.
	 */
	if (!start_worker(server, job))
		log_error(job->request.name, "no worker can start yet: %s",
			  strerror(errno));
}

static void free_job(struct job *job)
{
	close(job->result);
	job->taken = false;
	job->pid = 0;
}

static void finish_job(struct server *server, struct job *job, int status)
{
	struct sfu_answer reply = { .id = job->request.id };
	struct blob entry = { NULL };
	struct error_message message;
	u32 flags;

	if (WIFSIGNALED(status)) {
		fail(&message, "the worker died: %s",
		     strsignal(WTERMSIG(status)));
		answer_failure(server, job, message.text);
	} else if (status ||
		   !read_whole(job->result, ENTRY_MAX_SIZE, &entry, &message) ||
		   !entry_parse(&entry, &job->key, &reply, &flags)) {
		answer_failure(server, job, "the worker failed");
	} else if (answer(server, job, &reply,
			  flags & ENTRY_PREPARED ? "prepared" : "converted") &&
		   job->request.flags & SFU_FILE_STABLE &&
		   flags & ENTRY_FINAL) {
		cache_write(&job->key, &entry);
	}
	free(entry.data);
	free_job(job);
}

static void reap(struct server *server)
{
	struct job *job;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for_each_job(job, server)
			if (job->pid == pid)
				finish_job(server, job, status);
}

/*
 * Ends overdue jobs, and starts those that have no worker yet. Returns an
 * unused job if another may start, and sets *@timeout_ms for the next poll.
 */
static struct job *supervise(struct server *server, int *timeout_ms)
{
	u64 now = now_ms(), limit = server->options->timeout_s * 1000, busy = 0;
	struct job *job, *unused = NULL;

	*timeout_ms = -1;
	for_each_job(job, server) {
		/* Do not wait for it: it may be in an unkillable sleep. */
		if (job->pid && now - job->started_ms >= limit) {
			kill(job->pid, SIGKILL);
			answer_failure(server, job,
				       "the worker ran out of time");
			free_job(job);
		}
		if (!job->taken) {
			unused = job;
			continue;
		}
		busy += job->pid && now - job->started_ms < SLOW_MS;
		*timeout_ms = SLOW_MS / 4;
	}
	for_each_job(job, server)
		if (job->taken && !job->pid && busy < server->options->jobs)
			busy += start_worker(server, job);
	return busy < server->options->jobs ? unused : NULL;
}

static int catch_signals(void)
{
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool serve(int control, const struct server_options *options)
{
	static struct server server;
	struct pollfd events[] = { { catch_signals(), POLLIN, 0 },
				   { control, POLLIN, 0 } };
	struct signalfd_siginfo received;
	struct job *unused;
	int timeout_ms;

	server.control = control;
	server.options = options;
	while (events[0].fd >= 0) {
		unused = supervise(&server, &timeout_ms);
		events[1].revents = 0;
		if (poll(events, unused ? 2 : 1, timeout_ms) < 0 &&
		    errno != EINTR)
			break;
		if (events[0].revents &&
		    read(events[0].fd, &received, sizeof(received)) > 0) {
			if (received.ssi_signo != SIGCHLD)
				return true;
			reap(&server);
		}
		if (!events[1].revents)
			continue;
		if (!ioctl(control, SFU_IOC_TAKE, &unused->request))
			start_job(&server, unused);
		else if (errno != EAGAIN)
			break;
	}
	log_error(NULL, "%s", strerror(errno));
	return false;
}
