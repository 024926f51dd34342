// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads "perf script -F ip,dso,dsoff". Prints how many samples end in an
 * outermost frame, and how many have a user stack. A frame is outermost if its
 * CFI, as libdw reads it, leaves the return address undefined, or if it is the
 * loader's entry, which has no CFI. With -d, the samples that are as deep as perf
 * allows are left out, and their number comes third.
 */
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"

#define LOADER_ENTRY_SIZE 96
#define MAX_LISTED 10
#define PERF_MAX_STACK 127

struct file {
	char *path;
	Elf *elf;
	Dwarf_CFI *cfi;
};

static struct file *open_file(const char *path)
{
	static VECTOR(struct file) files;
	struct file *file;
	Elf *elf;

	vector_for_each(file, &files)
		if (!strcmp(file->path, path))
			return file;
	elf = elf_begin(open(path, O_RDONLY), ELF_C_READ_MMAP, NULL);
	vector_add(&files,
		   (struct file){ strdup(path), elf, dwarf_getcfi_elf(elf) });
	return &files.items[files.count - 1];
}

static u64 address_of(Elf *elf, u64 offset)
{
	GElf_Phdr header;
	int i;

	for (i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD &&
		    offset - header.p_offset < header.p_filesz)
			return offset - header.p_offset + header.p_vaddr;
	return 0;
}

static bool has_no_caller(Dwarf_CFI *cfi, u64 address)
{
	Dwarf_Op space[3], *operations;
	Dwarf_Frame *frame;
	size_t count;
	bool outermost;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return false;
	outermost =
		!dwarf_frame_register(frame,
				      dwarf_frame_info(frame, NULL, NULL, NULL),
				      space, &operations, &count) &&
		!count && operations;
	free(frame);
	return outermost;
}

static bool is_outermost(const char *path, u64 offset)
{
	struct file *file = open_file(path);
	u64 address = address_of(file->elf, offset);
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header))
		return false;
	if (strstr(path, "/ld-linux") &&
	    address - header.e_entry < LOADER_ENTRY_SIZE)
		return true;
	/* The CFI may mark _start as outermost only after its landing pad. */
	return has_no_caller(file->cfi,
			     address + (address == header.e_entry ? 4 : 0));
}

static u64 split_offset(char *path)
{
	char *plus = strrchr(path, '+');

	if (!plus || plus[1] != '0')
		return 0;
	*plus = '\0';
	return strtoull(plus + 1, NULL, 0);
}

int main(int argc, char **argv)
{
	char line[4200], path[4096], last_path[4096];
	unsigned long long address, last = 0;
	bool counts_deep = argc > 1 && !strcmp(argv[1], "-d");
	int whole = 0, all = 0, deep = 0, depth = 0, in_kernel = 0;

	elf_version(EV_CURRENT);
	while (fgets(line, sizeof(line), stdin)) {
		if (sscanf(line, "%llx (%4095[^)])", &address, path) == 2) {
			in_kernel += address >> 63;
			if (address >> 63)
				continue;
			address = split_offset(path);
			/* A return address may lie just past its function. */
			last = address - !!depth++;
			strcpy(last_path, path);
			continue;
		}
		if (counts_deep && depth + in_kernel >= PERF_MAX_STACK) {
			deep++;
		} else if (depth) {
			all++;
			if (is_outermost(last_path, last))
				whole++;
			else if (all - whole <= MAX_LISTED && getenv("LIST_CUT"))
				fprintf(stderr, "cut at frame %d: %s+%#llx\n",
					depth, last_path, last);
		}
		depth = 0;
		in_kernel = 0;
	}
	printf(counts_deep ? "%d %d %d\n" : "%d %d\n", whole, all, deep);
	return 0;
}
