/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls of HotSpot's interpreter, which are not call instructions. */
#ifndef _STEP_CHECK_JAVA_H
#define _STEP_CHECK_JAVA_H

#include "shadow.h"

/* Reads where the interpreter is, as java_host.c has written it to @path. */
void java_find_interpreter(const char *path);
/* Call after the instruction at @from, unless it was a call or a system call. */
void java_follow(struct shadow *shadow, pid_t tid, u64 from, bool has_jumped,
		 const struct cpu *cpu);
/* In place of shadow_stack(). A method has one frame, whatever its code calls. */
void java_stack(const struct shadow *shadow, u64 pc, struct stack *stack);

#endif /* _STEP_CHECK_JAVA_H */
