// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks that a sleeping task's held sample is written exactly once, whatever
 * ends the deferral.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "spot.h"

#define PARAMETER "/sys/module/sframe_unwind/parameters/defer_ms"
#define CPU_ONLINE "/sys/devices/system/cpu/cpu1/online"
#define CPU 1
#define GAP (128 << 10)
#define MANY 40 /* more than a CPU's hold queue takes */

static int wake[2], sleepers;

static void put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (write(fd, text, strlen(text)) < 0)
		err(1, "%s", path);
	close(fd);
}

static KEEP void sleep_in_read(char *cold)
{
	char gap[GAP], byte;

	USE(gap);
	madvise(cold, GAP / 2, MADV_DONTNEED);
	_exit(read(wake[0], &byte, 1) != 1);
}

/* Its return address is on a page that is dropped, so it must never return. */
static KEEP void lose_stack(void)
{
	char gap[GAP];

	USE(gap);
	sleep_in_read(
		(char *)(((uintptr_t)gap - GAP / 4) & -(long)getpagesize()));
	USE(gap);
}

static void wait_until_asleep(pid_t pid)
{
	char path[32], text[256] = "";
	int fd;

	sprintf(path, "/proc/%d/wchan", pid);
	while (!strstr(text, "pipe_read")) {
		usleep(10000);
		fd = open(path, O_RDONLY);
		USE(read(fd, text, sizeof(text) - 1));
		close(fd);
	}
}

static void start_sleeper(int event, uid_t user)
{
	pid_t pid = fork();
	cpu_set_t one;

	if (pid) {
		wait_until_asleep(pid);
		sleepers++;
		return;
	}
	CPU_ZERO(&one);
	CPU_SET(CPU, &one);
	sched_setaffinity(0, sizeof(one), &one);
	close(event);
	if (setuid(user))
		err(1, "setuid");
	lose_stack();
}

static void expect_count(struct ring *sampler, int expected, const char *when)
{
	static struct sample sample;
	int count = 0;

	while (sampler_next(sampler, &sample))
		count += sample.tid != (u32)getpid() && sample.stack.count;
	if (count != expected)
		errx(1, "%d samples %s, not %d", count, when, expected);
}

/*
 * Starts @count sleepers. Expects @held of their samples to be held, and the
 * rest to be written.
 */
static int start_sleepers(struct ring *ring, int event, uid_t user, int count,
			  int held)
{
	int i;

	for (i = 0; i < count; i++)
		start_sleeper(event, user);
	expect_count(ring, count - held, "while held");
	return held;
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr =
		sampler_tracepoint("syscalls/sys_enter_read");
	struct ring ring, event;
	cpu_set_t one;
	int i, held;

	CPU_ZERO(&one);
	CPU_SET(0, &one);
	sched_setaffinity(0, sizeof(one), &one);
	put(PARAMETER, strcmp(argv[1], "deadline") ? "600000" : "2000");
	/* The ring is another event's, so that it outlives the one under test. */
	attr.inherit = true;
	sampler_open(&ring, ring_software_event(PERF_COUNT_SW_DUMMY), 0, CPU,
		     RING_SIZE);
	event.fd = syscall(SYS_perf_event_open, &attr, 0, CPU, -1, 0);
	if (ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring.fd) || pipe(wake))
		err(1, "setting up");
	if (!strcmp(argv[1], "slots")) {
		held = start_sleepers(&ring, event.fd, 0, MANY, 32);
	} else if (!strcmp(argv[1], "share")) {
		held = start_sleepers(&ring, event.fd, 1000, MANY, 24);
		held += start_sleepers(&ring, event.fd, 1001, 8, 6);
		held += start_sleepers(&ring, event.fd, 0, 2, 2);
	} else {
		held = start_sleepers(&ring, event.fd, 0, 1, 1);
	}

	if (!strcmp(argv[1], "deadline")) {
		sleep(3);
	} else if (!strcmp(argv[1], "close")) {
		close(event.fd);
	} else if (!strcmp(argv[1], "offline")) {
		put(CPU_ONLINE, "0");
		put(CPU_ONLINE, "1");
	} else {
		ioctl(event.fd, PERF_EVENT_IOC_DISABLE, 0);
	}
	expect_count(&ring, held, "once holding has ended");

	for (i = 0; i < sleepers; i++)
		USE(write(wake[1], "", 1));
	while (wait(NULL) > 0)
		;
	expect_count(&ring, 0, "after the task has woken");
	put(PARAMETER, "100");
	return 0;
}
