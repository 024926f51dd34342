// SPDX-License-Identifier: GPL-2.0-only
/*
 * from_archive ARCHIVE COUNT [pause]: maps the COUNT libraries in ARCHIVE straight
 * from it, and has each call back. The callback makes the traced call, or pauses.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../marks.h"

#define ALIGNMENT 16384
#define MAX_LIBRARIES 100
#define MAX_LIBRARY_SIZE (1 << 20)

static int (*entries[MAX_LIBRARIES])(void (*callback)(void));
static int nr_entries, pausing;

static KEEP void callback(void)
{
	if (pausing)
		pause();
	traced_call();
	USE(0);
}

static void map_segment(char *base, const Elf64_Phdr *segment, int fd, off_t at)
{
	size_t before = segment->p_vaddr % getpagesize();

	if (mmap(base + segment->p_vaddr - before, segment->p_filesz + before,
		 PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
		 MAP_PRIVATE | MAP_FIXED, fd,
		 at + segment->p_offset - before) == MAP_FAILED)
		err(1, "mmap");
}

static void *load(const Elf64_Ehdr *header, int fd, off_t at)
{
	const Elf64_Phdr *segments = (void *)header + header->e_phoff;
	char *base = mmap(NULL, MAX_LIBRARY_SIZE, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int i;

	for (i = 0; i < header->e_phnum; i++)
		if (segments[i].p_type == PT_LOAD)
			map_segment(base, &segments[i], fd, at);
	return base + header->e_entry;
}

static KEEP void call_entries(void)
{
	int i;

	for (i = 0; i < nr_entries; i++)
		entries[i](callback);
}

int main(int argc, char **argv)
{
	static Elf64_Ehdr head[16];
	int fd = open(argv[1], O_RDONLY);
	off_t at;

	pausing = argc > 3;
	for (at = ALIGNMENT; pread(fd, head, sizeof(head), at) > 0;
	     at += ALIGNMENT)
		if (!memcmp(head, ELFMAG, SELFMAG) && nr_entries < MAX_LIBRARIES)
			entries[nr_entries++] = load(head, fd, at);
	if (nr_entries != atoi(argv[2]))
		errx(1, "found %d libraries", nr_entries);
	STEPPED(call_entries());
	return 0;
}
