// SPDX-License-Identifier: GPL-2.0-only
/*
 * files CASE LIBRARY OTHER: does something odd with a copy of LIBRARY, and has
 * step_check step through it. OTHER has the same layout but other frame sizes.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "marks.h"

#define COPY "./copy.so"
#define TEXT (PROT_READ | PROT_EXEC)
#define MAPPED_SIZE (1 << 20)

static const char *library, *other;
static void *handle;
static int (*entries[2])(void (*callback)(void));

static KEEP void callback(void)
{
	USE(0);
}

static int copy_into(int fd, const char *from)
{
	if (sendfile(fd, open(from, O_RDONLY), NULL, 1 << 30) <= 0)
		err(1, "copying %s", from);
	return fd;
}

static void copy(const char *from, const char *to)
{
	close(copy_into(open(to, O_WRONLY | O_CREAT, 0755), from));
}

static char *load(const char *path)
{
	handle = dlopen(path, RTLD_NOW);
	if (!handle)
		errx(1, "%s", dlerror());
	entries[0] = dlsym(handle, "plugin_entry");
	return (char *)entries[0];
}

static char *page_of(const void *address)
{
	return (char *)((unsigned long)address & -(long)getpagesize());
}

static void as_it_is(void)
{
	load(library);
}

static void deleted(void)
{
	int fd = copy_into(open(COPY, O_RDWR | O_CREAT, 0755), library);
	char path[32];

	unlink(COPY);
	sprintf(path, "/proc/self/fd/%d", fd);
	load(path);
}

static void memfd(void)
{
	char path[32];

	sprintf(path, "/proc/self/fd/%d",
		copy_into(memfd_create("code", 0), library));
	load(path);
}

static void replaced(void)
{
	copy(library, COPY);
	load(COPY);
	entries[1] = entries[0];
	copy(other, "new.so");
	rename("new.so", COPY);
	load("././copy.so");
}

static void reload(const char *first, const char *second, const char *overwrite)
{
	char *before = load(first);
	int size = entries[0](callback);

	dlclose(handle);
	if (overwrite)
		copy(overwrite, second);
	if (load(second) != before || entries[0](callback) == size)
		errx(1, "expected other code at the same address");
}

static void rewritten(void)
{
	copy(library, COPY);
	reload(COPY, COPY, other);
}

static void same_address(void)
{
	reload(library, other, NULL);
}

static void split(void)
{
	if (mprotect(page_of(load(library)), getpagesize(), TEXT | PROT_WRITE))
		err(1, "mprotect");
}

/* The library's code lies at the same offset in the file as in memory. */
static char *map_by_hand(void)
{
	char *base = mmap(NULL, MAPPED_SIZE, TEXT, MAP_PRIVATE,
			  open(library, O_RDONLY), 0);
	char *entry = load(library);
	Dl_info info;

	dladdr(entry, &info);
	entries[1] = (void *)(base + (entry - (char *)info.dli_fbase));
	return base;
}

static void mapped_twice(void)
{
	map_by_hand();
}

/* Moves the library's code to where the other library's has just been. */
static void moved(void)
{
	char *target = mmap(NULL, MAPPED_SIZE, TEXT, MAP_PRIVATE,
			    open(other, O_RDONLY), 0);
	char *base = map_by_hand();

	if (mremap(base, MAPPED_SIZE, MAPPED_SIZE,
		   MREMAP_MAYMOVE | MREMAP_FIXED, target) != target)
		err(1, "mremap");
	entries[1] = (void *)((char *)entries[1] - base + target);
}

static void replace_text(const char *page, const char *with)
{
	size_t size = getpagesize();
	char *fresh = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(fresh, with, size);
	__builtin___clear_cache(fresh, fresh + size);
	if (mprotect(fresh, size, TEXT) ||
	    mremap(fresh, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page) !=
		    page)
		err(1, "replacing text");
}

static void anonymous_copy(void)
{
	char *page = page_of(load(library));

	replace_text(page, page);
}

/* The library's rules would give wrong frames for this code. */
static void anonymous_other(void)
{
	char *with = page_of(load(other));

	replace_text(page_of(load(library)), with);
}

static KEEP void call_entries(void)
{
	/* With no frame pointer left over to guess from, only a table will do. */
#ifdef __x86_64__
	asm volatile("xor %%ebp, %%ebp" : : : "rbp");
#else
	asm volatile("mov x29, #0" : : : "x29");
#endif
	entries[0](callback);
	if (entries[1])
		entries[1](callback);
	USE(0);
}

#define CASE(function) { #function, function }

static const struct {
	const char *name;
	void (*prepare)(void);
} cases[] = {
	CASE(as_it_is),	      CASE(deleted),	     CASE(memfd),
	CASE(replaced),	      CASE(rewritten),	     CASE(same_address),
	CASE(split),	      CASE(mapped_twice),    CASE(moved),
	CASE(anonymous_copy), CASE(anonymous_other),
};

int main(int argc, char **argv)
{
	size_t i;

	library = argv[2];
	other = argv[argc - 1];
	unlink(COPY);
	for (i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (strcmp(argv[1], cases[i].name))
			continue;
		cases[i].prepare();
		STEPPED(call_entries());
		return 0;
	}
	errx(2, "no such case");
}
