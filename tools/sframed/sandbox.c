// SPDX-License-Identifier: GPL-2.0-only
/* Confines a worker with seccomp, resource limits and a uid of its own. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "entry.h"
#include "sandbox.h"

/*
 * Outside the ranges that distributions give to users and containers. Any process
 * with the workers' uid could kill them, so "nobody" will not do.
 */
#define WORKER_ID 2100000000
#define MAX_MEMORY (4ull << 30)

static struct blob filter;

static int add_rules(scmp_filter_ctx rules)
{
	static const int allowed[] = {
		SCMP_SYS(brk),	     SCMP_SYS(close),  SCMP_SYS(exit_group),
		SCMP_SYS(fstat),     SCMP_SYS(lseek),  SCMP_SYS(madvise),
		SCMP_SYS(mremap),    SCMP_SYS(munmap), SCMP_SYS(newfstatat),
		SCMP_SYS(pread64),   SCMP_SYS(read),   SCMP_SYS(write),
		SCMP_SYS(getrandom), SCMP_SYS(statx),  SCMP_SYS(sysinfo),
	};
	const struct {
		int call;
		struct scmp_arg_cmp argument;
	} restricted[] = {
		{ SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD) },
		/* pthread_once() aborts if it cannot wake other threads. */
		{ SCMP_SYS(futex), SCMP_A1(SCMP_CMP_EQ, FUTEX_WAKE_PRIVATE) },
		{ SCMP_SYS(openat),
		  SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC,
			  O_RDONLY) },
	};
	int error = 0;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(allowed) && !error; i++)
		error = seccomp_rule_add(rules, SCMP_ACT_ALLOW, allowed[i], 0);
	for (i = 0; i < ARRAY_SIZE(restricted) && !error; i++)
		error = seccomp_rule_add(rules, SCMP_ACT_ALLOW,
					 restricted[i].call, 1,
					 restricted[i].argument);
	return error;
}

/* Compiling the filter costs more than converting a small file, so do it once. */
bool sandbox_prepare(struct error_message *message)
{
	/*
	 * Fail other calls and do not kill: the C library tries optional ones.
	 */
	scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int fd = memfd_create("filter", MFD_CLOEXEC);
	int error = fd < 0 ? -errno : !rules ? -ENOMEM : add_rules(rules);
	bool done;

	/* Each worker's kernel runs the filter for every call number, to cache it. */
	error = error ?: seccomp_attr_set(rules, SCMP_FLTATR_CTL_OPTIMIZE, 2);
	error = error ?: seccomp_export_bpf(rules, fd);
	done = error ? fail(message, "cannot make a seccomp filter: %s",
			    strerror(-error)) :
		       read_whole(fd, BPF_MAXINSNS * sizeof(struct sock_filter),
				  &filter, message);
	seccomp_release(rules);
	if (fd >= 0)
		close(fd);
	return done;
}

static int limit(int resource, rlim_t value)
{
	struct rlimit now;

	if (getrlimit(resource, &now))
		return -1;
	now.rlim_max = sfu_min(now.rlim_max, value);
	now.rlim_cur = now.rlim_max;
	return setrlimit(resource, &now);
}

static bool fail_to_confine(struct error_message *message)
{
	return fail(message, "cannot confine the worker: %s", strerror(errno));
}

bool sandbox_close_others(const int *kept, size_t count,
			  struct error_message *message)
{
	unsigned int first = STDERR_FILENO + 1, next;
	size_t i;

	do {
		for (next = ~0u, i = 0; i < count; i++)
			if ((unsigned int)kept[i] >= first)
				next = sfu_min(next, (unsigned int)kept[i]);
		/* glibc has no wrapper before 2.34. */
		if (next > first &&
		    syscall(__NR_close_range, first, next - 1, 0))
			return fail_to_confine(message);
		first = next + 1;
	} while (next != ~0u);
	return true;
}

bool sandbox_enter(struct error_message *message)
{
	const struct sock_fprog program = {
		.len = filter.size / sizeof(struct sock_filter),
		.filter = (void *)filter.data,
	};

	/* Not dumpable, so that workers cannot read each other through /proc. */
	if (limit(RLIMIT_AS, MAX_MEMORY) ||
	    limit(RLIMIT_FSIZE, ENTRY_MAX_SIZE) || limit(RLIMIT_CORE, 0) ||
	    setgroups(0, NULL) || setresgid(WORKER_ID, WORKER_ID, WORKER_ID) ||
	    setresuid(WORKER_ID, WORKER_ID, WORKER_ID) ||
	    prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_PDEATHSIG, SIGKILL) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return fail_to_confine(message);
	return true;
}
