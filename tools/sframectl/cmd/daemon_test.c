// SPDX-License-Identifier: GPL-2.0-only
/* Looks at sframed's process and at its cache, for sframectl doctor. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/control.h"
#include "daemon_test.h"
#include "kernel_file.h"

/* The tables of the C library and of a few programs take about this much. */
#define MIN_FREE_BYTES (1 << 20)

/* Its workers have the same name, but have closed the device. */
static bool has_device_open(pid_t pid)
{
	char *pattern = format_text("/proc/%d/fd/*", pid);
	struct stat device, file;
	glob_t fds = { 0 };
	bool found = false;
	size_t i;

	if (!stat(SFU_CONTROL_PATH, &device))
		glob(pattern, GLOB_NOSORT, NULL, &fds);
	for (i = 0; i < fds.gl_pathc && !found; i++)
		found = !stat(fds.gl_pathv[i], &file) &&
			S_ISCHR(file.st_mode) && file.st_rdev == device.st_rdev;
	globfree(&fds);
	free(pattern);
	return found;
}

static pid_t find_daemon(void)
{
	glob_t names = { 0 };
	pid_t found = 0;
	size_t i;

	glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &names);
	for (i = 0; i < names.gl_pathc && !found; i++) {
		pid_t pid = atoi(names.gl_pathv[i] + strlen("/proc/"));

		if (file_has_line(names.gl_pathv[i], "sframed\n") &&
		    has_device_open(pid))
			found = pid;
	}
	globfree(&names);
	return found;
}

static char *line_of(pid_t pid, const char *file, const char *start)
{
	char *path = format_text("/proc/%d/%s", pid, file);
	char *rest = file_line_after(path, start);

	free(path);
	return rest;
}

static bool is_stopped(pid_t pid)
{
	char *state = line_of(pid, "status", "State:\t");
	bool stopped = state && (*state == 'T' || *state == 't');

	free(state);
	return stopped;
}

static bool is_frozen(pid_t pid)
{
	char *cgroup = line_of(pid, "cgroup", "0::");
	char *path = format_text("/sys/fs/cgroup%s/cgroup.events", cgroup ?: "");
	bool frozen = file_has_line(path, "frozen 1");

	free(path);
	free(cgroup);
	return frozen;
}

static char *cache_directory(pid_t pid)
{
	char *path = format_text("/proc/%d/cmdline", pid);
	char *directory = format_text("%s", DEFAULT_CACHE);
	FILE *arguments = fopen(path, "re");
	bool is_value = false;
	char *word = NULL;
	size_t size = 0;

	while (arguments && getdelim(&word, &size, '\0', arguments) > 0) {
		if (is_value || !strncmp(word, "--cache=", strlen("--cache="))) {
			free(directory);
			directory = format_text(
				"%s", is_value ? word : strchr(word, '=') + 1);
		}
		is_value = !is_value && !strcmp(word, "--cache");
	}
	if (arguments)
		fclose(arguments);
	free(word);
	free(path);
	return directory;
}

/* By way of /proc, since the daemon has mounts of its own. */
static enum cache_state examine_cache(pid_t pid, const char *directory)
{
	char *path = format_text("/proc/%d/%s/%s", pid,
				 *directory == '/' ? "root" : "cwd", directory);
	struct statvfs disk;
	bool exists = !statvfs(path, &disk);

	free(path);
	if (!exists)
		return CACHE_MISSING;
	if (disk.f_flag & ST_RDONLY)
		return CACHE_READ_ONLY;
	/* A file system without a limit gives 0 as its total. */
	if ((disk.f_blocks && disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES) ||
	    (disk.f_files && !disk.f_favail))
		return CACHE_FULL;
	return CACHE_USABLE;
}

bool daemon_test_run(struct daemon_test *test)
{
	*test = (struct daemon_test){ .pid = find_daemon() };
	if (!test->pid)
		return false;
	test->stopped = is_stopped(test->pid);
	test->frozen = is_frozen(test->pid);
	test->cache = cache_directory(test->pid);
	test->cache_state = examine_cache(test->pid, test->cache);
	return true;
}
