/* SPDX-License-Identifier: GPL-2.0-only */
/* For main() to tell "step_check -m" which part to step, if MARKS is set. */
#ifndef _PROGRAMS_MARKS_H
#define _PROGRAMS_MARKS_H

#include <stdlib.h>

#define KEEP __attribute__((__noinline__, noipa))

#ifdef __x86_64__
#define MARK(value) asm volatile("int3" : : "a"(value) : "memory")
#else
#define MARK(value)                                            \
	do {                                                   \
		void *argument = (value);                      \
		register void *x0 asm("x0") = argument;        \
		asm volatile("brk #0" : : "r"(x0) : "memory"); \
	} while (0)
#endif

#define STEPPED(statement)                                 \
	do {                                               \
		int marked = !!getenv("MARKS");            \
                                                           \
		if (marked)                                \
			MARK(__builtin_return_address(0)); \
		statement;                                 \
		if (marked)                                \
			MARK(NULL);                        \
	} while (0)

/* getppid(), which the tests trace, with no frame of the C library's. */
static inline __attribute__((always_inline)) void traced_call(void)
{
#ifdef __x86_64__
	long number = 110;

	asm volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
#else
	asm volatile("mov x8, #173; svc #0" : : : "x0", "x8", "memory");
#endif
}

/* Keeps a call from becoming a tail call, and a variable from vanishing. */
#define USE(value) asm volatile("" : : "g"(value) : "memory")

#endif /* _PROGRAMS_MARKS_H */
