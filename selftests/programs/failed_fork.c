// SPDX-License-Identifier: GPL-2.0-only
/*
 * failed_fork COUNT: forks that fail half-way through the address space, while
 * another thread keeps changing the code at which they fail.
 */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define ROOM_TO_GROW (1ul << 30)

static char *end;

/*
 * The kernel merges the pieces into one mapping, too large for fork() to
 * commit.
 */
static void grow(size_t size)
{
	if (mprotect(end, size, PROT_READ | PROT_WRITE | PROT_EXEC))
		err(1, "mprotect");
	end += size;
}

static void *keep_growing(void *unused)
{
	size_t grown;

	for (grown = 0; grown < ROOM_TO_GROW; grown += getpagesize())
		grow(getpagesize());
	return NULL;
}

int main(int argc, char **argv)
{
	int i, count = atoi(argv[1]);
	struct sysinfo memory;
	pthread_t thread;
	size_t half;

	sysinfo(&memory);
	half = (memory.totalram + memory.totalswap) / 2 & -getpagesize();
	end = mmap(NULL, 3 * half + ROOM_TO_GROW, PROT_NONE,
		   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (i = 0; i < 3; i++)
		grow(half);
	pthread_create(&thread, NULL, keep_growing, NULL);
	while (count--)
		if (fork() != -1 || errno != ENOMEM)
			errx(1, "a fork did not run out of memory");
	return 0;
}
