// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/maps.h"
#include "walks.h"

#define PERIOD_NS 2000000
#define RING_SIZE (256 << 10)

/* A sample with PERF_SAMPLE_TID and PERF_SAMPLE_RAW. */
struct raw_record {
	struct perf_event_header header;
	u32 pid, tid, size;
	u8 bytes[];
};

/* What perf_event_open() is to watch. */
struct scope {
	pid_t pid; /* -1 for all; with PERF_FLAG_PID_CGROUP, a descriptor */
	unsigned long flags;
	bool is_task, at_exec;
};

bool walks_open(struct walks *walks)
{
	int device = device_open(SFU_SELF_PATH), cpu;
	struct rlimit limit;
	bool done;

	*walks = (struct walks){};
	if (device < 0)
		return false;
	done = !ioctl(device, SFU_IOC_TRACE_INFO, &walks->info);
	if (!done)
		log_error(
			NULL, "%s",
			errno == ENOTTY ?
				"the module is older than sframectl; reload it" :
				"this kernel has no tracepoints for the module");
	close(device);
	for (cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
		vector_add(&walks->rings, (struct ring){});
	/* Each thread takes a descriptor for each CPU. */
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	return done;
}

void walks_close(struct walks *walks)
{
	struct ring *ring;
	int *fd;

	vector_for_each(fd, &walks->others)
		close(*fd);
	vector_for_each(ring, &walks->rings)
		if (ring->fd)
			ring_close(ring);
	free(walks->others.items);
	free(walks->rings.items);
}

/* Like perf, this leaves the kernel out if the user may not sample it. */
static int open_event(struct perf_event_attr attr, const struct scope *scope,
		      int cpu)
{
	int fd;

	attr.inherit = scope->is_task;
	attr.disabled = attr.enable_on_exec = scope->at_exec;
	do
		fd = syscall(SYS_perf_event_open, &attr, scope->pid, cpu, -1,
			     scope->flags | PERF_FLAG_FD_CLOEXEC);
	while (fd < 0 && errno == EACCES && !attr.exclude_kernel++);
	return fd;
}

/* Its samples go nowhere. They are taken only for the sake of their walks. */
static bool add_sampler(struct walks *walks, const struct scope *scope, int cpu)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_CPU_CLOCK);
	int fd;

	attr.sample_period = PERIOD_NS;
	attr.exclude_idle = true;
	fd = open_event(attr, scope, cpu);
	if (fd >= 0)
		vector_add(&walks->others, fd);
	return fd >= 0;
}

static bool add_reader(struct walks *walks, const struct scope *scope, int cpu)
{
	struct perf_event_attr attr = ring_software_event(walks->info.id);
	struct ring *ring = &walks->rings.items[cpu], mapped;
	int fd;

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_RAW;
	fd = open_event(attr, scope, cpu);
	if (fd < 0)
		return false;
	if (ring->fd) {
		vector_add(&walks->others, fd);
		return !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd);
	}
	if (!ring_map(&mapped, fd, RING_SIZE))
		return false;
	*ring = mapped;
	return true;
}

/* The sampler comes first: opening it waits for the tables that are needed. */
static bool add_scope(struct walks *walks, const struct scope *scope)
{
	size_t cpu;

	if (scope->is_task && !add_sampler(walks, scope, -1))
		return false;
	for (cpu = 0; cpu < walks->rings.count; cpu++)
		if (!((scope->is_task || add_sampler(walks, scope, cpu)) &&
		      add_reader(walks, scope, cpu)) &&
		    errno != ENODEV)
			return false;
	return true;
}

static bool log_failure(void)
{
	log_error(
		NULL, "cannot sample: %s; %s", strerror(errno),
		errno == EACCES || errno == EPERM ?
			"run this as root, or see the sysctl kernel.perf_event_paranoid" :
			"run 'sframectl doctor'");
	return false;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
	while (pid > 0 && pid != ancestor)
		pid = process_number(pid, "PPid:");
	return pid == ancestor;
}

/* A user may be allowed only some of the children, and those are then enough. */
bool walks_add_tree(struct walks *walks, pid_t pid)
{
	pid_t leader = process_number(pid, "Tgid:"), process, last = 0;
	struct scope scope = { .is_task = true };
	bool done = true, is_ours = false;
	glob_t threads;
	size_t i;

	if (leader < 0) {
		log_error(NULL, "there is no process %d", pid);
		return false;
	}
	glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &threads);
	for (i = 0; done && i < threads.gl_pathc; i++) {
		sscanf(threads.gl_pathv[i], "/proc/%d/task/%d", &process,
		       &scope.pid);
		if (process != last)
			is_ours = process != getpid() &&
				  descends_from(process, leader);
		last = process;
		if (is_ours && !add_scope(walks, &scope) && errno != ESRCH &&
		    (errno != EACCES || process == leader))
			done = log_failure();
	}
	globfree(&threads);
	return done;
}

/* The child stops itself until its events are open. */
pid_t walks_add_command(struct walks *walks, char **command, bool quiet)
{
	struct scope scope = { .is_task = true, .at_exec = true };
	int failure[2], error = 0;

	scope.pid = pipe2(failure, O_CLOEXEC) ? -1 : fork();
	if (scope.pid < 0) {
		log_failure();
		return -1;
	}
	if (!scope.pid) {
		if (quiet)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		raise(SIGSTOP);
		execvp(command[0], command);
		_exit(write_all(failure[1], &errno, sizeof(errno)));
	}
	close(failure[1]);
	waitpid(scope.pid, NULL, WUNTRACED);
	if (!add_scope(walks, &scope)) {
		error = errno;
		log_failure();
	}
	kill(scope.pid, error ? SIGKILL : SIGCONT);
	if (read(failure[0], &error, sizeof(error)) > 0)
		log_error(command[0], "%s", strerror(error));
	close(failure[0]);
	return error ? -1 : scope.pid;
}

bool walks_add_cgroup(struct walks *walks, const char *cgroup)
{
	struct scope scope = { -1 };
	char *path;
	bool done;

	if (cgroup) {
		/* Also as /proc/PID/cgroup and systemctl show it. */
		path = format_text("/sys/fs/cgroup/%s", cgroup);
		scope.flags = PERF_FLAG_PID_CGROUP;
		scope.pid = open(access(path, F_OK) ? cgroup : path,
				 O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		free(path);
		if (scope.pid < 0) {
			log_error(cgroup, "no such cgroup");
			return false;
		}
	}
	done = add_scope(walks, &scope) || log_failure();
	if (cgroup)
		close(scope.pid);
	return done;
}

pid_t walks_next(struct walks *walks, struct sfu_walk_end *walk)
{
	const struct raw_record *record;
	struct ring *ring;

	vector_for_each(ring, &walks->rings) {
		while (ring->fd && (record = (const void *)ring_next(ring))) {
			/* A process in another pid namespace has the id 0. */
			if (record->header.type != PERF_RECORD_SAMPLE ||
			    !record->pid ||
			    record->size < walks->info.offset + sizeof(*walk))
				continue;
			memcpy(walk, record->bytes + walks->info.offset,
			       sizeof(*walk));
			return record->pid;
		}
	}
	return 0;
}
