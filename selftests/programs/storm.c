// SPDX-License-Identifier: GPL-2.0-only
/* storm LIBRARY: all that changes a process's code, in threads, until killed. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "marks.h"

#define SIZE (64 << 10)

static const char *library;

static void nothing(void)
{
	traced_call();
}

static void map(void)
{
	int fd = open(library, O_RDONLY);
	char *code = mmap(NULL, SIZE, PROT_EXEC, MAP_PRIVATE, fd, 0);
	char *other =
		mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	close(fd);
	mprotect(other, SIZE / 2, PROT_EXEC | PROT_WRITE);
	if (mremap(code, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, other) !=
	    other)
		munmap(code, SIZE);
	munmap(other, SIZE);
}

static void load(void)
{
	void *handle = dlopen(library, RTLD_NOW);
	int (*entry)(void (*callback)(void));

	if (!handle)
		return;
	entry = dlsym(handle, "plugin_entry");
	entry(nothing);
	dlclose(handle);
}

static void spawn(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit(execl("/usr/bin/true", "true", NULL));
	if (pid > 0 && random() % 4 == 0)
		kill(pid, SIGKILL);
	wait(NULL);
}

static void *be_signalled(void *unused)
{
	raise(SIGUSR1);
	return NULL;
}

static void start_thread(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, be_signalled, NULL))
		pthread_join(thread, NULL);
}

static void on_signal(int number)
{
	nothing();
}

static void *repeat(void *action)
{
	for (;;) {
		((void (*)(void))action)();
		usleep(random() % 20000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	library = argv[1];
	signal(SIGUSR1, on_signal);
	pthread_create(&thread, NULL, repeat, map);
	pthread_create(&thread, NULL, repeat, load);
	pthread_create(&thread, NULL, repeat, spawn);
	pthread_create(&thread, NULL, repeat, start_thread);
	/* The process goes on without its first thread. */
	pthread_exit(NULL);
}
