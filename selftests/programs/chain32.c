// SPDX-License-Identifier: GPL-2.0-only
/* A 32-bit program with frame pointers, which stops itself three calls down. */

void _start(void);

static __attribute__((noinline)) void leaf(void)
{
	/* Touches a page, for a page-fault event, and exits. */
	static volatile char untouched[1 << 16];

	untouched[1 << 15] = 1;
#ifdef __i386__
	asm volatile("int $0x80" : : "a"(1), "b"(0));
#else
	asm volatile("mov r0, #0; mov r7, #1; svc #0" : : : "r0", "r7");
#endif
}

static __attribute__((noinline)) void middle(void)
{
	leaf();
	asm volatile("");
}

void _start(void)
{
	middle();
	asm volatile("");
}
