// SPDX-License-Identifier: GPL-2.0-only
/* Enters the sandbox of sframed's workers, and prints which calls work there. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "sframed/sandbox.h"

static void nothing(void)
{
}

static void show(const char *name, bool works)
{
	if (works)
		puts(name);
}

int main(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int below = dup(0), kept = dup(0), above = dup(0);
	struct error_message message;
	struct sysinfo memory;

	if (!sandbox_prepare(&message) ||
	    !sandbox_close_others(&kept, 1, &message) ||
	    !sandbox_enter(&message))
		errx(1, "%s", message.text);
	show("below", fcntl(below, F_GETFD) >= 0);
	show("kept", fcntl(kept, F_GETFD) >= 0);
	show("above", fcntl(above, F_GETFD) >= 0);
	show("pthread_once", !pthread_once(&once, nothing));
	show("sysinfo", !sysinfo(&memory));
	show("read", open("/dev/null", O_RDONLY) >= 0);
	show("write", open("/dev/null", O_WRONLY) >= 0);
	show("socket", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
	show("kill", !kill(0, 0));
	show("fork", fork() >= 0);
	show("code", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			  0) != MAP_FAILED);
	return 0;
}
