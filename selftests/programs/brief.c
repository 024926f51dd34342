// SPDX-License-Identifier: GPL-2.0-only
/*
 * brief MICROSECONDS [thread | COMMAND...]: computes for that long in main > outer >
 * middle > leaf, or in a thread's in_thread > outer > middle > leaf. Then it exits,
 * or becomes COMMAND. A page in the middle of its stack is not in memory.
 */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "marks.h"

#define PAGE 4096ul

static long microseconds;

static long time_used(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Long enough that few samples find the system call for the clock, even a slow one. */
static KEEP void leaf(void)
{
	long i, count = 10 * microseconds;

	for (i = 0; i < count; i++)
		USE(i);
}

static KEEP void middle(void)
{
	long end = time_used() + microseconds;
	char unused[2 * PAGE];

	if (getpagesize() == PAGE)
		madvise((void *)(((unsigned long)unused + PAGE - 1) & -PAGE),
			PAGE, MADV_DONTNEED);
	while (time_used() < end)
		leaf();
}

static KEEP void outer(void)
{
	middle();
	USE(0);
}

static void *in_thread(void *unused)
{
	outer();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	microseconds = atol(argv[1]);
	if (argc > 2 && !strcmp(argv[2], "thread"))
		return pthread_create(&thread, NULL, in_thread, NULL) ||
		       pthread_join(thread, NULL);
	outer();
	return argc > 2 && execvp(argv[2], argv + 2);
}
