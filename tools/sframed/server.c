// SPDX-License-Identifier: GPL-2.0-only
/*
 * sframed's event loop. It never waits for a file or a worker, because the module
 * takes a daemon that leaves requests lying for half a second to have stopped.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "answer.h"
#include "cache_dir.h"
#include "job.h"
#include "names.h"
#include "schedule.h"
#include "server.h"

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

/* Returns false if the signal says to stop. */
static bool handle_signal(int signals)
{
	struct signalfd_siginfo received;

	if (read(signals, &received, sizeof(received)) > 0 &&
	    received.ssi_signo != SIGCHLD)
		return false;
	jobs_reap();
	return true;
}

/* The event carries the address of the descriptor. */
static bool watch(int epoll, int *fd)
{
	struct epoll_event event = { EPOLLIN, { .ptr = fd } };

	return *fd >= 0 && !epoll_ctl(epoll, EPOLL_CTL_ADD, *fd, &event);
}

static bool log_failure(void)
{
	log_error(NULL, "%s", strerror(errno));
	return false;
}

bool serve(int control, const struct server_options *options)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC), signals = catch_signals();
	struct epoll_event events[MAX_JOBS + 2];
	int count, i;

	if (epoll < 0 || !watch(epoll, &signals) || !watch(epoll, &control))
		return log_failure();
	queue_init(control);
	answer_init(control, options->verbose);
	jobs_init(control, epoll, options->jobs, options->timeout_s);
	cache_dir_init(options->cache, options->cache_mb << 20);
	for (;;) {
		count = epoll_wait(epoll, events, ARRAY_SIZE(events),
				   schedule());
		if (count < 0 && errno != EINTR)
			return log_failure();
		for (i = 0; i < count; i++) {
			if (events[i].data.ptr == &control)
				queue_take();
			else if (events[i].data.ptr != &signals)
				job_listen(events[i].data.ptr);
			else if (!handle_signal(signals))
				return true;
		}
		if (names_have_failed())
			return false;
	}
}
