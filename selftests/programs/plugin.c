// SPDX-License-Identifier: GPL-2.0-only
/* A library. Builds with another FRAME_SIZE have the same layout, other rules. */
#include <string.h>

#include "marks.h"

#ifndef FRAME_SIZE
#define FRAME_SIZE 200
#endif

/* Too large for the loader's spare static TLS. */
__thread char plugin_storage[65536];
char plugin_text[8] = "plugin";

int plugin_tls(void);
int plugin_entry(void (*callback)(void));

int plugin_tls(void)
{
	return ++plugin_storage[1];
}

/* A page or more from the rest, so that mprotect() can come between them. */
static __attribute__((aligned(16384), section(".text.far"))) KEEP void
plugin_inner(void (*callback)(void))
{
	char buffer[FRAME_SIZE];

	USE(buffer);
	/* A branch that is never taken keeps code analysis from standing in for CFI. */
#ifdef __x86_64__
	asm volatile("cmp %%eax, %%eax; je 1f; .byte 6; 1:" : : : "cc");
#else
	asm volatile("cmp xzr, xzr; b.eq 1f; .inst 0x10000; 1:" : : : "cc");
#endif
	callback();
	USE(buffer);
}

int plugin_entry(void (*callback)(void))
{
	char buffer[2 * FRAME_SIZE];

	USE(buffer);
	plugin_inner(callback);
#ifdef SELF_CONTAINED
	USE(buffer);
	return FRAME_SIZE;
#else
	return strspn(plugin_text, "plugin") + 1;
#endif
}
