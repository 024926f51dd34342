// SPDX-License-Identifier: GPL-2.0-only
/*
 * Does what argv[1] says, prints "ready", and sleeps.
 *
 *   mappings N | files N   makes that many executable ones
 *   map FILE...            maps them as code
 *   direct FILE...         the same, opened with O_DIRECT
 *   turns FILE UID...      maps it once as each user; root only
 *   spin 0                 never sleeps, and has no frame pointer to follow
 *   scribble LIBRARY       overwrites its own copy of that one's .sframe
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "marks.h"

#define SFRAME_SEGMENT 0x6474e554

static void map(int fd, int protection)
{
	if (mmap(NULL, 1, protection,
		 MAP_PRIVATE | (fd == -1 ? MAP_ANONYMOUS : 0), fd,
		 0) == MAP_FAILED)
		err(1, "mmap");
	close(fd);
}

static int open_or_exit(const char *path, int flags)
{
	int fd = open(path, O_RDONLY | flags);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static int open_as(const char *path, uid_t user)
{
	if (setresuid(0, 0, 0) || setresuid(user, user, 0))
		err(1, "setresuid");
	return open_or_exit(path, 0);
}

static int scribble(struct dl_phdr_info *file, size_t size, void *unused)
{
	const Elf64_Phdr *header = file->dlpi_phdr;

	for (; header < file->dlpi_phdr + file->dlpi_phnum; header++) {
		char *start = (char *)file->dlpi_addr + header->p_vaddr;
		size_t in_page = (size_t)start % getpagesize();

		if (header->p_type == SFRAME_SEGMENT &&
		    !mprotect(start - in_page, in_page + header->p_memsz,
			      PROT_READ | PROT_WRITE | PROT_EXEC))
			return !!memset(start + 28, 8, header->p_memsz - 28);
	}
	return 0;
}

static KEEP void spin(void)
{
	for (;;)
#ifdef __x86_64__
		asm volatile("xor %%ebp, %%ebp" : : : "rbp");
#else
		asm volatile("mov x29, #0" : : : "x29");
#endif
}

int main(int argc, char **argv)
{
	int i, count = atoi(argv[2]);

	if (!strcmp(argv[1], "spin")) {
		spin();
	} else if (!strcmp(argv[1], "scribble")) {
		if (!dlopen(argv[2], RTLD_NOW) ||
		    !dl_iterate_phdr(scribble, NULL))
			errx(1, "no .sframe");
	} else if (!strcmp(argv[1], "mappings")) {
		for (i = 0; i < count; i++)
			map(-1, PROT_EXEC | (i % 2 ? PROT_WRITE : 0));
	} else if (!strcmp(argv[1], "files")) {
		for (i = 0; i < count; i++)
			map(memfd_create("empty", 0), PROT_EXEC);
	} else if (!strcmp(argv[1], "turns")) {
		for (i = 3; i < argc; i++)
			map(open_as(argv[2], atoi(argv[i])), PROT_EXEC);
	} else {
		int flags = strcmp(argv[1], "direct") ? 0 : O_DIRECT;

		for (i = 2; i < argc; i++)
			map(open_or_exit(argv[i], flags), PROT_EXEC);
	}
	puts("ready");
	fflush(stdout);
	return pause();
}
