// SPDX-License-Identifier: GPL-2.0-only
/*
 * remap CASE ROUNDS: makes code executable again and again, as a JIT does.
 *
 * memfd:         each round writes a memfd and maps it
 * below_headers: the code lies just below a file's first mapping
 * below_data:    it lies just below a file's data, as a text copy does
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TEXT (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)

static void map_memfds(int rounds)
{
	static const char code[4096] = { 1 };
	int fd;

	while (rounds--) {
		fd = memfd_create("jit", 0);
		if (write(fd, code, sizeof(code)) < 0 ||
		    mmap(NULL, sizeof(code), TEXT, MAP_SHARED, fd, 0) ==
			    MAP_FAILED)
			err(1, "mapping a memfd");
		close(fd);
	}
}

static void protect_below_file(int file_protection, int rounds)
{
	size_t page = getpagesize();
	char *code =
		mmap(NULL, 2 * page, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mmap(code + page, page, file_protection, MAP_PRIVATE | MAP_FIXED,
		 open("/proc/self/exe", O_RDONLY), 0) == MAP_FAILED)
		err(1, "mmap");
	while (rounds--)
		if (mprotect(code, page, DATA) || mprotect(code, page, TEXT))
			err(1, "mprotect");
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "memfd"))
		map_memfds(atoi(argv[2]));
	else if (!strcmp(argv[1], "below_headers"))
		protect_below_file(PROT_READ, atoi(argv[2]));
	else if (!strcmp(argv[1], "below_data"))
		protect_below_file(DATA, atoi(argv[2]));
	else
		errx(2, "no such case");
	return 0;
}
