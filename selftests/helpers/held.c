// SPDX-License-Identifier: GPL-2.0-only
/*
 * held HOW [thread]: checks that a held sample is written exactly once, whatever
 * ends the deferral. The ring is tied to a CPU, or to the sampled thread.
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
#define NR_EVENTS 200
#define NR_SLEEPERS \
	27 /* with those events, more samples than a pool has room for */
#define NR_TOGGLES 100
#define is(word) (!strcmp(how, word))

static const char *how;
static int wake[2], sleepers;

static void put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (write(fd, text, strlen(text)) < 0)
		err(1, "%s", path);
	close(fd);
}

static void pin(int cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

/* With "toggle" it reads nothing, again and again. */
static KEEP void sleep_in_read(char *cold)
{
	char gap[GAP], byte;

	USE(gap);
	do
		madvise(cold, GAP / 2, MADV_DONTNEED);
	while (!read(wake[0], &byte, !is("toggle")));
	_exit(0);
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

/* Returns once the child has stopped itself. */
static pid_t new_sleeper(uid_t user)
{
	pid_t pid = fork();

	if (pid) {
		waitpid(pid, NULL, WUNTRACED);
		sleepers++;
		return pid;
	}
	pin(CPU);
	if (setuid(user))
		err(1, "setuid");
	raise(SIGSTOP);
	lose_stack();
	return 0;
}

static void let_sleep(pid_t pid)
{
	kill(pid, SIGCONT);
	wait_until_asleep(pid);
}

static int count_samples(struct ring *ring)
{
	static struct sample sample;
	int count = 0;

	while (sampler_next(ring, &sample))
		count += !!sample.stack.count;
	return count;
}

static void expect_count(struct ring *ring, int expected, const char *when)
{
	int count = count_samples(ring);

	if (count != expected)
		errx(1, "%d samples %s, not %d", count, when, expected);
}

/* The ring is another event's, so that it outlives the one under test. */
static int open_event(struct ring *ring, pid_t pid, int cpu, int leader)
{
	struct perf_event_attr attr =
		sampler_tracepoint("syscalls/sys_enter_read");
	int fd;

	attr.inherit = !pid;
	fd = syscall(SYS_perf_event_open, &attr, pid, cpu, leader, 0);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		err(1, "opening an event");
	return fd;
}

static void wake_sleepers(struct ring *ring)
{
	while (sleepers--)
		USE(write(wake[1], "", 1));
	while (wait(NULL) > 0)
		;
	expect_count(ring, 0, "after the task has woken");
}

/*
 * Disabling the event leaves no sample to be written later, and none is lost. But
 * perf itself drops, or writes late, one that it was just taking.
 */
static void toggle(struct ring *ring, int event, pid_t pid)
{
	u64 before = 0, counted = 0, written;
	int i, late = 0, all_late = 0;

	kill(pid, SIGCONT);
	for (i = 0; i < NR_TOGGLES || counted < NR_TOGGLES; i++) {
		ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
		usleep(500);
		ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
		written = count_samples(ring);
		usleep(500);
		late = count_samples(ring);
		all_late += late;
		if (read(event, &counted, sizeof(counted)) < 0 ||
		    llabs((s64)(counted - before - written - late)) > 1)
			errx(1, "%" PRIu64 " samples of %" PRIu64,
			     written + late, counted - before);
		before = counted;
	}
	if (all_late > i / 10)
		errx(1, "%d samples came while the event was off", all_late);
	kill(pid, SIGKILL);
	wait(NULL);
}

static void one_sample(int cpu)
{
	pid_t pid = new_sleeper(0);
	struct ring ring;
	int event;

	sampler_open(&ring, ring_software_event(PERF_COUNT_SW_DUMMY), pid, cpu,
		     RING_SIZE);
	event = open_event(&ring, pid, cpu, is("group") ? ring.fd : -1);
	if (is("toggle")) {
		toggle(&ring, event, pid);
		return;
	}
	let_sleep(pid);
	expect_count(&ring, 0, "while held");
	if (is("deadline")) {
		sleep(3);
	} else if (is("close")) {
		close(event);
	} else if (is("offline")) {
		put(CPU_ONLINE, "0");
		put(CPU_ONLINE, "1");
	} else {
		ioctl(is("group") ? ring.fd : event, PERF_EVENT_IOC_DISABLE, 0);
	}
	expect_count(&ring, 1, "once holding has ended");
	wake_sleepers(&ring);
}

/* Returns how many samples of @user's sleepers are held. */
static int fill_pool(struct ring *ring, uid_t user, int count)
{
	int held = count * NR_EVENTS;

	while (count--) {
		let_sleep(new_sleeper(user));
		held -= count_samples(ring);
	}
	return held;
}

/* The pool also counts as free the ends of its blocks, which are too short to use. */
static void expect_share(const char *whose, int held, int of, int total)
{
	if (abs(held - 3 * of / 4) > total / 50)
		errx(1, "%s has %d of %d, not three quarters", whose, held, of);
}

/* A user gets three quarters of what is free, and root gets the rest. */
static void shares(void)
{
	int events[NR_EVENTS], first, second, root, i;
	struct ring ring;

	sampler_open(&ring, ring_software_event(PERF_COUNT_SW_DUMMY), 0, CPU,
		     RING_SIZE);
	for (i = 0; i < NR_EVENTS; i++)
		events[i] = open_event(&ring, 0, CPU, -1);
	first = fill_pool(&ring, 1000, NR_SLEEPERS);
	second = fill_pool(&ring, 1001, NR_SLEEPERS / 3);
	root = fill_pool(&ring, 0, NR_SLEEPERS / 3);
	printf("note: %d, %d and %d samples held\n", first, second, root);
	if (first < 1000 || first == NR_SLEEPERS * NR_EVENTS)
		errx(1, "the first user has %d samples held", first);
	expect_share("the first user", first, first + second + root,
		     first + second + root);
	expect_share("the second user", second, second + root,
		     first + second + root);
	for (i = 0; i < NR_EVENTS; i++)
		ioctl(events[i], PERF_EVENT_IOC_DISABLE, 0);
	expect_count(&ring, first + second + root, "once holding has ended");
	wake_sleepers(&ring);
}

int main(int argc, char **argv)
{
	how = argv[1];
	pin(0);
	put(PARAMETER, is("deadline") ? "2000" : "600000");
	if (pipe(wake))
		err(1, "pipe");
	if (is("share"))
		shares();
	else
		one_sample(argc > 2 ? -1 : CPU);
	return 0;
}
