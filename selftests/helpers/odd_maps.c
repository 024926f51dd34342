// SPDX-License-Identifier: GPL-2.0-only
/*
 * Maps code in unusual ways. The last two print "ready", and sleep.
 *
 *   views N              N executable views of a memfd, with writes in between
 *   shared FILE          maps a copy of it in a memfd, shared and executable
 *   grow LIBRARY         makes the traced call from code that mremap() has
 *                        grown into the place of that library (x86-64 only)
 *   register N           registers that many ranges of JIT code
 *   unmap FILE           maps it as code, and unmaps it again
 *   confined DIR FILE    maps it while Landlock allows reading only in DIR
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <uapi/sframe_unwind.h>

#include "spot.h"

#define PAGE 4096

static char *map(void *at, size_t size, int protection, int flags, int fd)
{
	char *mapped = mmap(at, size, protection, flags, fd, 0);

	if (mapped == MAP_FAILED)
		err(1, "mmap");
	return mapped;
}

static char *map_code(const char *path)
{
	int fd = open(path, O_RDONLY);
	char *mapped = map(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd);

	close(fd);
	return mapped;
}

static void make_views(int count)
{
	int fd = memfd_create("jit", 0);

	while (count--) {
		if (write(fd, "code", 4) < 0)
			err(1, "write");
		map(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd);
		/* So that the next write changes the file's times. */
		usleep(10000);
	}
}

static void map_shared_copy(const char *path)
{
	int fd = memfd_create("library", 0);

	if (sendfile(fd, open(path, O_RDONLY), NULL, 1 << 30) < 0)
		err(1, "%s", path);
	map(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd);
}

/* The call returns to where a function began, whose rule would be wrong here. */
static KEEP void grow_into(const char *path)
{
	/* push %rbp; mov %rsp, %rbp; mov $SYS_getppid, %eax; syscall */
	static const char before[] = "\x55\x48\x89\xe5\xb8\x6e\0\0\0\x0f\x05";
	static const char after[] = "\x90\x5d\xc3"; /* nop; pop %rbp; ret */
	void *library = dlopen(path, RTLD_NOW);
	char *function = library ? dlsym(library, "plugin_entry") : NULL,
	     *start;
	Dl_info info;

	if (!function || !dladdr(function, &info) || dlclose(library))
		errx(1, "%s", dlerror());
	start = map(info.dli_fbase, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
	if (function < start + PAGE ||
	    mremap(start, PAGE, function + sizeof(after) - start, 0) != start)
		err(1, "mremap");
	start = memcpy(function - (sizeof(before) - 1), before,
		       sizeof(before) - 1);
	memcpy(function, after, strlen(after));
	((void (*)(void))start)();
	USE(start);
}

static void register_ranges(int count)
{
	static const unsigned char empty[28] = { 0xe2, 0xde, 2, 1, 3, 0, 0xf8 };
	char *code =
		map(NULL, count, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct sfu_jit_range range = { .size = 1,
				       .sframe = (uintptr_t)empty,
				       .sframe_size = sizeof(empty) };
	int device = open(SFU_SELF_PATH, O_RDONLY);

	for (range.start = (uintptr_t)code; count--; range.start++)
		if (ioctl(device, SFU_IOC_REGISTER, &range))
			err(1, "registering");
}

static void allow_reading_only(const char *directory)
{
	struct landlock_ruleset_attr all = { LANDLOCK_ACCESS_FS_READ_FILE };
	struct landlock_path_beneath_attr allowed = { all.handled_access_fs,
						      open(directory, O_PATH) };
	int rules = syscall(SYS_landlock_create_ruleset, &all, sizeof(all), 0);

	if (rules < 0 ||
	    syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH,
		    &allowed, 0) ||
	    syscall(SYS_landlock_restrict_self, rules, 0))
		err(1, "Landlock");
}

static void stay(void)
{
	puts("ready");
	fflush(stdout);
	pause();
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "views")) {
		make_views(atoi(argv[2]));
	} else if (!strcmp(argv[1], "shared")) {
		map_shared_copy(argv[2]);
	} else if (!strcmp(argv[1], "grow")) {
		grow_into(argv[2]);
	} else if (!strcmp(argv[1], "register")) {
		register_ranges(atoi(argv[2]));
	} else if (!strcmp(argv[1], "unmap")) {
		munmap(map_code(argv[2]), PAGE);
		stay();
	} else {
		allow_reading_only(argv[2]);
		map_code(argv[3]);
		stay();
	}
	return 0;
}
