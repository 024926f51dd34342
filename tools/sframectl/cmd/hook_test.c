// SPDX-License-Identifier: GPL-2.0-only
/*
 * A compiler may inline a function into its callers and still keep a copy, on
 * which a hook attaches and never fires. So this does what should fire each hook,
 * and then asks the module.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/control.h"
#include "common/ring.h"
#include "hook_test.h"
#include "kernel_file.h"

#define HOOKS "/sys/module/" SFU_CONTROL_NAME "/hooks/"
#define FTRACE_HOOK "stack_trace_save_user"
#define INSTANCE "/sys/kernel/tracing/instances/sframectl-doctor"
#define RING_SIZE (64 << 10)
/* In the word of flags after read_format. Older headers have no name for it. */
#define DEFER_CALLCHAIN (1ULL << 38)

static void fault_and_move_a_page(void)
{
	size_t size = getpagesize();
	char *pages = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return;
	__atomic_store_n(pages, 1, __ATOMIC_RELAXED);
	mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages + size);
	munmap(pages, 2 * size);
}

static void fork_and_exit(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	if (child > 0)
		waitpid(child, NULL, 0);
}

static void fork_and_exec(void)
{
	pid_t child = fork();

	if (!child) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		execl("/proc/self/exe", "sframectl", "--version", NULL);
		_exit(0);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
}

static void act_under(struct perf_event_attr attr)
{
	struct ring ring;

	if (!ring_open(&ring, attr, 0, -1, RING_SIZE))
		return;
	fault_and_move_a_page();
	fork_and_exec();
	ioctl(ring.fd, PERF_EVENT_IOC_DISABLE, 0);
	ring_close(&ring);
}

static void provoke_perf(void)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_PAGE_FAULTS);
	size_t offset = offsetof(struct perf_event_attr, read_format) +
			sizeof(attr.read_format);
	u64 flags;

	attr.task = true;
	attr.write_backward = true;
	act_under(attr);
	attr.write_backward = false;
	act_under(attr);
	/* Only a sample in the kernel is sure to pass perf's own walker. */
	attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	act_under(attr);
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	memcpy(&flags, (char *)&attr + offset, sizeof(flags));
	flags |= DEFER_CALLCHAIN;
	memcpy((char *)&attr + offset, &flags, sizeof(flags));
	act_under(attr);
}

static bool switch_on(const char *path)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool done = fd >= 0 && write_all(fd, "1", 1);

	close(fd);
	return done;
}

/* In an instance of its own, which leaves the machine's other tracing alone. */
static bool provoke_ftrace(void)
{
	bool done;

	if (mkdir(INSTANCE, 0700) && errno != EEXIST)
		return false;
	done = switch_on(INSTANCE "/options/userstacktrace") &&
	       switch_on(INSTANCE "/events/task/task_newtask/enable");
	fork_and_exit();
	rmdir(INSTANCE);
	return done;
}

static void add_name(char **list, const char *name)
{
	char *old = *list;

	*list = format_text("%s%s%s", old ?: "", old ? ", " : "", name);
	free(old);
}

void hook_test_run(struct hook_test *test)
{
	glob_t files = { 0 };
	size_t i;

	*test = (struct hook_test){ 0 };
	provoke_perf();
	if (file_has_line(HOOKS FTRACE_HOOK, "on"))
		test->ftrace_untried = !provoke_ftrace();
	glob(HOOKS "*", 0, NULL, &files);
	for (i = 0; i < files.gl_pathc; i++) {
		const char *path = files.gl_pathv[i];
		const char *name = path + strlen(HOOKS);

		if (file_has_line(path, "fired"))
			test->nr_fired++;
		else if (file_has_line(path, "on") &&
			 !(test->ftrace_untried && !strcmp(name, FTRACE_HOOK)))
			add_name(&test->silent, name);
	}
	globfree(&files);
}
