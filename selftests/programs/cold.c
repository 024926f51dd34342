// SPDX-License-Identifier: GPL-2.0-only
/*
 * cold HOW COUNT: makes the traced call COUNT times, each time with the outer
 * pages of its stack gone: unmapped, with HOW=swap swapped out, or with
 * HOW=barred unreadable. If STOP is set, it stops itself once its thread is there.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "marks.h"

#define STACK_SIZE (1 << 20)
#define GAP (128 << 10)
#define is(word) (!strcmp(how, word))
#define swaps() (!strncmp(how, "swap", 4))
#define TAG (0x2aul << 56)

static const char *how;
static int count;

static void pin(pid_t tid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(tid, sizeof(set), &set);
}

static int is_mapped(const char *address)
{
	static int pagemap;
	unsigned long entry;

	pagemap = pagemap ?: open("/proc/self/pagemap", O_RDONLY);
	if (pread(pagemap, &entry, sizeof(entry),
		  (unsigned long)address / getpagesize() * sizeof(entry)) <= 0)
		err(1, "pagemap");
	return entry >> 63;
}

/* Reclaim passes over a page that is still being written from last time. */
static void swap_out(char *start)
{
	int tries;

	for (tries = 0; tries < 30000; tries++) {
		if (madvise(start, GAP, MADV_PAGEOUT))
			err(1, "madvise");
		if (!is_mapped(start + GAP / 2))
			return;
		usleep(1000);
	}
	errx(1, "the page stays mapped");
}

static void protect(char *start, int protection)
{
	if (mprotect(start, GAP, protection))
		err(1, "mprotect");
}

static KEEP void innermost(char *outer_frames)
{
	char *start =
		(char *)((unsigned long)outer_frames & -(long)getpagesize()) -
		GAP / 2;
	int i, spin;

	if (getenv("STOP"))
		raise(SIGSTOP);
	for (i = 0; i < count; i++) {
		if (swaps())
			swap_out(start);
		else if (is("barred"))
			protect(start, PROT_NONE);
		else if (!is("warm") && madvise(start, GAP, MADV_DONTNEED))
			err(1, "madvise");
		for (spin = 0; (is("spin") || is("warm")) && spin < 2000; spin++)
			USE(spin);
		/* Long enough to be sampled there, before the next swapping. */
		for (spin = 0; is("swap-user") && spin < 1000000; spin++)
			USE(spin);
		for (spin = 0; is("swap-kernel") && spin < 3000; spin++)
			traced_call();
		/* This one is traced on one CPU, and returns on the other. */
		if (is("migrate"))
			pin(0, i % 2);
		else if (is("exit"))
			syscall(SYS_exit_group, 0);
		else if (is("exec"))
			execl("/usr/bin/true", "true", NULL);
		else
			traced_call();
	}
	if (is("barred"))
		protect(start, PROT_READ | PROT_WRITE);
}

static KEEP void inner(char *outer_frames)
{
	char gap[GAP];

	USE(gap);
	innermost(outer_frames);
	USE(gap);
}

static KEEP void outer(void)
{
	char here;

	inner(&here);
	USE(&here);
}

static void *in_thread(void *unused)
{
	char gap[GAP];

	USE(gap);
	outer();
	USE(gap);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int doublings;
	char *stack;

	how = argv[1];
	count = atoi(argv[2]);
	/* Reclaim also passes over a page that is in another CPU's batch. */
	if (swaps())
		pin(0, 0);
	/* Four processes in all, or enough to share hash buckets. */
	for (doublings = is("fork") ? 2 : is("crowd") ? 5 : 0; doublings--;)
		USE(fork());
	/* Shared memory keeps its contents when its pages are unmapped. */
	stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
		     MAP_ANONYMOUS | (swaps() ? MAP_PRIVATE : MAP_SHARED), -1,
		     0);
	if (is("tagged")) {
		if (prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0,
			  0))
			err(1, "tagged addresses");
		stack += TAG;
	}
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_SIZE);
	if (pthread_create(&thread, &attributes, in_thread, NULL) ||
	    pthread_join(thread, NULL))
		errx(1, "no thread");
	while (wait(NULL) > 0)
		;
	return 0;
}
