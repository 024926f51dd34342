// SPDX-License-Identifier: GPL-2.0-only
/*
 * Times what a profiler might delay. All figures are nanoseconds.
 *
 *   delay start UID NICE COMMAND...   a new process: how long it took, and
 *   delay dlopen UID NICE LIBRARY...  how long it was asleep in all
 *   delay anonymous | file | mprotect 10,000 calls that each add a code range:
 *                                     all, and one at 1,000 and at 10,000
 *   delay open                        opening a system-wide profiler
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sampler.h"

#define RANGES 10000
#define BATCH 500

/*
 * The scheduler's own account: the time on a CPU, and the time in line for one.
 * For the rest of its life the process was asleep.
 */
static u64 time_awake(pid_t pid)
{
	unsigned long long running, runnable;
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/schedstat", pid);
	file = fopen(path, "r");
	if (!file || fscanf(file, "%llu %llu", &running, &runnable) != 2)
		err(1, "%s", path);
	fclose(file);
	return running + runnable;
}

static u64 load_all(char **libraries)
{
	u64 start = sampler_now();

	for (; *libraries; libraries++)
		if (!dlopen(*libraries, RTLD_NOW))
			errx(1, "%s", dlerror());
	return sampler_now() - start;
}

static void time_process(bool load, uid_t user, int niceness, char **arguments)
{
	u64 *loading = mmap(NULL, sizeof(*loading), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct sched_param priority = { 1 };
	u64 start, born, end, awake;
	siginfo_t result;
	pid_t pid;

	/* So that this process sees the other's end at once. */
	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority))
		err(1, "sched_setscheduler");
	start = sampler_now();
	pid = fork();
	if (!pid) {
		if (setpriority(PRIO_PROCESS, 0, niceness) || setuid(user))
			err(1, "becoming user %u", user);
		if (load) {
			*loading = load_all(arguments);
			_exit(0);
		}
		execv(arguments[0], arguments);
		err(1, "%s", arguments[0]);
	}
	born = sampler_now();
	if (waitid(P_PID, pid, &result, WEXITED | WNOWAIT) || result.si_status)
		errx(1, "%s failed", arguments[0]);
	end = sampler_now();
	awake = sfu_min(time_awake(pid), end - born);
	printf("%" PRIu64 " %" PRIu64 "\n", load ? *loading : end - start,
	       end - born - awake);
}

static void add_range(const char *how, char *address, int fd)
{
	int protection = PROT_READ | PROT_EXEC;
	int flags = MAP_PRIVATE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0);

	if (!strcmp(how, "mprotect") ?
		    mprotect(address, 1, protection) :
		    mmap(address, 1, protection, flags, fd, 0) != address)
		err(1, "%s", how);
}

/* Every other page stays as it was, so that no two ranges merge. */
static void time_ranges(const char *how)
{
	int i, fd = strcmp(how, "file") ? -1 : open("/proc/self/exe", O_RDONLY);
	size_t stride = 2 * getpagesize();
	char *region = mmap(NULL, RANGES * stride, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	u64 at[RANGES / BATCH + 1] = { sampler_now() };
	u64 *tenth = &at[RANGES / BATCH / 10], *last = &at[RANGES / BATCH];

	for (i = 1; i <= RANGES; i++) {
		/* The order is scattered, since adding at one end is easier. */
		add_range(how, region + i * 7919 % RANGES * stride, fd);
		if (i % BATCH == 0)
			at[i / BATCH] = sampler_now();
	}
	printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", *last - at[0],
	       (*tenth - tenth[-1]) / BATCH, (*last - last[-1]) / BATCH);
}

static void time_opening(void)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_CPU_CLOCK);
	u64 start = sampler_now();
	struct ring sampler;

	attr.sample_period = 1ull << 60; /* never */
	sampler_open(&sampler, attr, -1, 0, 65536);
	printf("%" PRIu64 "\n", sampler_now() - start);
	/* The caller also counts the work that is left to the background. */
	sleep(1);
}

int main(int argc, char **argv)
{
	if (argc > 4)
		time_process(!strcmp(argv[1], "dlopen"), atoi(argv[2]),
			     atoi(argv[3]), argv + 4);
	else if (!strcmp(argv[1], "open"))
		time_opening();
	else
		time_ranges(argv[1]);
	return 0;
}
