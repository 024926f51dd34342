// SPDX-License-Identifier: GPL-2.0-only
/* The functions that -fsanitize=kernel-address calls for each load and store. */
#include <sfu/types.h>

#include "touches.h"

#define UNCOUNTED __attribute__((no_sanitize_address))
#define LINE_SHIFT 6
#define PAGE_SHIFT 12

struct set {
	uintptr_t items[1 << 16];
	size_t count;
};

static struct set lines, pages;
static __thread uintptr_t stack; /* 0 while nothing is counted */
static size_t stack_lines;

static UNCOUNTED bool add(struct set *set, uintptr_t item)
{
	size_t i;

	for (i = 0; i < set->count; i++)
		if (set->items[i] == item)
			return false;
	set->items[set->count++] = item;
	return true;
}

static UNCOUNTED void touch(uintptr_t address, size_t size)
{
	uintptr_t line = address >> LINE_SHIFT;

	for (; stack && line << LINE_SHIFT < address + size; line++) {
		stack_lines += add(&lines, line) && address >= stack;
		add(&pages, line >> (PAGE_SHIFT - LINE_SHIFT));
	}
}

#define CALLBACK(name, size, ...)                                            \
	void __asan_##name##_noabort(void *address, ##__VA_ARGS__);          \
	UNCOUNTED void __asan_##name##_noabort(void *address, ##__VA_ARGS__) \
	{                                                                    \
		touch((uintptr_t)address, size);                             \
	}
#define CALLBACKS(size) CALLBACK(load##size, size) CALLBACK(store##size, size)

void __asan_handle_no_return(void);
void __asan_handle_no_return(void)
{
}

CALLBACKS(1)
CALLBACKS(2)
CALLBACKS(4)
CALLBACKS(8)
CALLBACKS(16)
CALLBACK(loadN, size, long size)
CALLBACK(storeN, size, long size)

UNCOUNTED void touches_start(const void *sp)
{
	lines.count = 0;
	pages.count = 0;
	stack_lines = 0;
	stack = (uintptr_t)sp;
}

UNCOUNTED void touches_stop(struct touches *total)
{
	stack = 0;
	total->lines += lines.count;
	total->pages += pages.count;
	total->stack_lines += stack_lines;
}
