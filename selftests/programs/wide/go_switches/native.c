// SPDX-License-Identifier: GPL-2.0-only
/* The C functions of main.go. */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "../hot.h"
#include "_cgo_export.h"

#ifdef __x86_64__
#define RESULT gregs[REG_RAX]
#else
#define RESULT regs[0]
#endif

static _Atomic bool is_frozen;

int c_choose_duration(void)
{
	choose_duration();
	return spins;
}

KEEP void c_spin(void)
{
	spin();
	USE(0);
}

KEEP void c_call_back(int grow)
{
	calledBack(grow);
	/* The goroutine's stack has moved since it made this call. */
	if (grow)
		spin();
	USE(0);
}

/* The monitor holds no lock in a timed sleep, and only that is not restarted. */
static void freeze(int signal, siginfo_t *info, void *context)
{
	is_frozen = (long)((ucontext_t *)context)->uc_mcontext.RESULT == -EINTR;
	while (is_frozen)
		pause();
}

/*
 * Go's monitor, the first thread that it creates, would preempt a goroutine that
 * runs as slowly as a stepped one. The other threads must go on, or Go deadlocks.
 */
static void freeze_monitor(void)
{
	struct sigaction action = { .sa_sigaction = freeze,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK |
						SA_RESTART };
	DIR *threads = opendir("/proc/self/task");
	int tid;

	do
		tid = atoi(readdir(threads)->d_name);
	while (!tid || tid == getpid());
	closedir(threads);
	sigaction(SIGUSR1, &action, NULL);
	while (!is_frozen) {
		tgkill(getpid(), tid, SIGUSR1);
		usleep(1000);
	}
}

KEEP void c_stepped(void)
{
	freeze_monitor();
	reschedule();
	STEPPED(steppedWork());
	_exit(0);
}
