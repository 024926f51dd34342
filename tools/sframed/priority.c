// SPDX-License-Identifier: GPL-2.0-only
/* Sets a worker's CPU and I/O priority, and reads its state. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "priority.h"

/* <linux/ioprio.h> is not installed before Linux 5.15. */
#define IOPRIO_WHO_PROCESS 1
#define IOPRIO_DEFAULT 0
#define IOPRIO_IDLE (3 << 13)

void priority_set(pid_t pid, bool idle)
{
	const struct sched_param none = { 0 };
	static bool has_logged;

	if (!sched_setscheduler(pid, idle ? SCHED_IDLE : SCHED_OTHER, &none) &&
	    !syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, pid,
		     idle ? IOPRIO_IDLE : IOPRIO_DEFAULT))
		return;
	/* ESRCH: the worker is exiting. */
	if (errno == ESRCH || has_logged)
		return;
	log_error(NULL, "cannot set a worker's priority: %s", strerror(errno));
	has_logged = true;
}

bool is_asleep(pid_t pid)
{
	char text[64];
	const char *name_end;
	ssize_t size;
	int fd;

	sprintf(text, "/proc/%d/stat", pid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[size > 0 ? size : 0] = '\0';
	name_end = strrchr(text, ')');
	return name_end && strncmp(name_end, ") R", 3);
}
