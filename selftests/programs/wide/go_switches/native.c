// SPDX-License-Identifier: GPL-2.0-only
/* The C functions of main.go. */
#include <dirent.h>
#include <signal.h>
#include <unistd.h>

#include "../hot.h"
#include "_cgo_export.h"

static _Atomic int nr_frozen;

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

static void freeze(int signal)
{
	nr_frozen++;
	for (;;)
		pause();
}

/* Go's monitor thread would preempt a goroutine that runs as slowly as this. */
static void freeze_other_threads(void)
{
	struct sigaction action = { .sa_handler = freeze,
				    .sa_flags = SA_ONSTACK };
	DIR *threads = opendir("/proc/self/task");
	struct dirent *entry;
	int others = 0, tid;

	sigaction(SIGUSR1, &action, NULL);
	while ((entry = readdir(threads))) {
		tid = atoi(entry->d_name);
		if (tid && tid != gettid())
			others += !tgkill(getpid(), tid, SIGUSR1);
	}
	closedir(threads);
	while (nr_frozen < others)
		usleep(1000);
}

KEEP void c_stepped(void)
{
	freeze_other_threads();
	STEPPED(steppedWork());
	_exit(0);
}
