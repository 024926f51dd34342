// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * A program that profiles itself with SIGPROF, and prints the stacks.
 *
 *   cc -rdynamic profiler.c $(pkg-config --cflags --libs sframe-unwind)
 */
#include <err.h>
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include <sframe-unwind.h>

#define NR_SAMPLES 20
#define MAX_FRAMES 64

static void *frames[NR_SAMPLES][MAX_FRAMES];
static int counts[NR_SAMPLES];
static volatile sig_atomic_t taken;

static void take_sample(int signal, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	if (taken < NR_SAMPLES) {
		counts[taken] =
			sfu_backtrace(frames[taken], MAX_FRAMES, context);
		taken++;
	}
	errno = saved_errno;
}

int main(void)
{
	const struct sigaction action = { .sa_sigaction = take_sample,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	const struct itimerval period = { { 0, 10000 }, { 0, 10000 } };
	int i;

	/* The first call waits for this program's tables, so make it early. */
	if (sfu_backtrace(NULL, 0, NULL))
		err(1, "sfu_backtrace");
	sigaction(SIGPROF, &action, NULL);
	setitimer(ITIMER_PROF, &period, NULL);
	while (taken < NR_SAMPLES)
		free(realpath("/", NULL));

	for (i = 0; i < NR_SAMPLES; i++) {
		backtrace_symbols_fd(frames[i], counts[i], STDOUT_FILENO);
		if (write(STDOUT_FILENO, "\n", 1) < 0)
			return 1;
	}
	return 0;
}
