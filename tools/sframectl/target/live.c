// SPDX-License-Identifier: GPL-2.0-only
/* Finds a running process's files, and stops its threads with ptrace. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/control.h"
#include "live.h"

/* A thread in an uninterruptible sleep may never stop. */
#define STOP_TIMEOUT_US 3000000
#define MAX_POLL_US 10000

static bool copy_from_process(struct sfu_env *env, u64 address, void *to,
			      u32 size)
{
	return process_read(((struct live *)env)->reader, address, to, size);
}

/* Without the module, no code can be registered. */
static const struct sfu_jit_range *find_registration(struct sfu_env *env,
						     u64 address)
{
	static struct sfu_jit_range found;
	static int device;
	struct sfu_jit_query query = { .tid = ((struct live *)env)->reader,
				       .range.start = address };

	device = device ?: open(SFU_SELF_PATH, O_RDONLY | O_CLOEXEC);
	if (ioctl(device, SFU_IOC_QUERY, &query))
		return NULL;
	found = query.range;
	return &found;
}

/* Frees @path. An @inode of 0 matches any. */
static int open_if(char *path, u64 inode, struct error_message *message)
{
	int fd = open_regular(AT_FDCWD, path, message);
	struct stat status;

	free(path);
	if (fd < 0 || !inode || (!fstat(fd, &status) && status.st_ino == inode))
		return fd;
	fail(message, "no longer the file that is mapped");
	close(fd);
	return -1;
}

/* Tries map_files first. It works for every file, but needs privilege. */
static int open_mapped(struct target *target, const struct object *object,
		       struct error_message *message)
{
	const struct mapping *first = &object->first;
	pid_t pid = ((struct live *)target)->reader;
	int fd;

	fd = open_if(format_text("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
				 first->start, first->end),
		     0, message);
	if (fd < 0)
		fd = open_if(format_text("/proc/%d/exe", pid), first->inode,
			     message);
	if (fd < 0)
		fd = open_if(format_text("/proc/%d/root%s", pid, object->name),
			     first->inode, message);
	if (fd < 0)
		fd = open_if(format_text("%s", object->name), first->inode,
			     message);
	return fd;
}

static void add_thread(struct target *target, pid_t tid)
{
	char *path = format_text("/proc/%d/task/%d/comm", target->pid, tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct thread thread = { tid, process_number(tid, "NSpid:") };
	ssize_t length = read(fd, thread.name, sizeof(thread.name));

	if (length > 0)
		thread.name[length - 1] = '\0';
	vector_add(&target->threads, thread);
	close(fd);
	free(path);
}

static bool log_process_error(pid_t pid, int error)
{
	if (error == ENOENT || error == ESRCH)
		log_error(NULL, "there is no process %d", pid);
	else if (error == EPERM || error == EACCES)
		log_error(NULL, "may not inspect process %d; %s", pid,
			  geteuid() ? "run this as root" :
				      "detach the debugger that traces it");
	else
		log_error(NULL, "process %d: %s", pid, strerror(error));
	return false;
}

int live_read(struct live *live, pid_t pid)
{
	char *path = format_text("/proc/%d/task", pid);
	struct target *target = &live->target;
	DIR *tasks = opendir(path);
	struct dirent *entry;
	struct thread *thread;

	free(path);
	*target = (struct target){
		.env = { SFU_HOST_ARCH, .copy = copy_from_process,
			 .find_registration = find_registration },
		.pid = pid,
		.open = open_mapped,
	};
	if (!tasks)
		return errno;
	while ((entry = readdir(tasks)))
		if (atoi(entry->d_name))
			add_thread(target, atoi(entry->d_name));
	closedir(tasks);
	vector_for_each(thread, &target->threads) {
		live->reader = thread->tid;
		if (!maps_read(thread->tid, target_add, target) &&
		    errno != ENOENT)
			return errno;
		if (target->ranges.count)
			return 0;
	}
	return ENODATA;
}

bool live_open(struct live *live, pid_t pid)
{
	int error = live_read(live, pid);

	if (error != ENODATA)
		return !error || log_process_error(pid, error);
	log_error(
		NULL,
		"process %d has no user stack: it is a kernel thread, or has exited",
		pid);
	return false;
}

bool live_is_running(const struct live *live)
{
	char *path = format_text("/proc/%d/exe", live->reader), first;
	bool running = readlink(path, &first, 1) > 0;

	free(path);
	return running;
}

/* Returns an error number, or 0 and the signal that the thread was about to get. */
static int stop(pid_t tid, long *signal)
{
	long waited = 0, pause = 20;
	int status;
	pid_t done;

	/* Unlike PTRACE_ATTACH, this sends no signal that could be left behind. */
	if (ptrace(PTRACE_SEIZE, tid, 0, 0) ||
	    ptrace(PTRACE_INTERRUPT, tid, 0, 0))
		return errno;
	while (!(done = waitpid(tid, &status, __WALL | WNOHANG))) {
		if (waited > STOP_TIMEOUT_US)
			return ETIMEDOUT;
		usleep(pause);
		waited += pause;
		pause = sfu_min(2 * pause, MAX_POLL_US);
	}
	if (done < 0 || !WIFSTOPPED(status))
		return ESRCH;
	*signal = status >> 16 ? 0 : WSTOPSIG(status);
	return 0;
}

/* This fails on a machine without SVE, where no rule needs the length. */
static void read_vector_length(struct thread *thread)
{
	u8 header[SVE_HEADER_SIZE];
	struct iovec room = { header, sizeof(header) };

	if (!ptrace(PTRACE_GETREGSET, thread->tid, NT_ARM_SVE, &room))
		thread_set_vector_length(thread, header);
}

static int stop_and_walk(struct live *live, struct thread *thread)
{
	u8 saved[512];
	struct iovec room = { saved, sizeof(saved) };
	long signal = 0;
	int error = stop(thread->tid, &signal);

	if (error)
		return error;
	live->reader = thread->tid;
	read_vector_length(thread);
	if (ptrace(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, &room))
		error = errno;
	else if (!thread_set_registers(thread, SFU_HOST_ARCH, saved,
				       room.iov_len))
		error = ENOEXEC;
	else
		target_walk(&live->target, thread);
	ptrace(PTRACE_DETACH, thread->tid, 0, signal);
	return error;
}

bool live_walk(struct live *live)
{
	struct thread *thread;
	bool reached = false;
	int error = ESRCH;

	vector_for_each(thread, &live->target.threads) {
		/*
		 * Convert missing tables while the thread runs, then walk
		 * again.
		 */
		do
			error = stop_and_walk(live, thread);
		while (target_convert_missed(&live->target));
		if (error == ENOEXEC) {
			log_error(
				NULL,
				"process %d is 32-bit; only 64-bit ones are unwound",
				live->target.pid);
			return false;
		}
		if (error) {
			thread->nr_frames = 0;
			thread->end = error == ESRCH ? "exited" : "not_stopped";
		}
		reached |= !error || error == ETIMEDOUT;
	}
	return reached || log_process_error(live->target.pid, error);
}
