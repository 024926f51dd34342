/* SPDX-License-Identifier: GPL-2.0-only */
/* A stopped thread's registers and next instruction, through ptrace. */
#ifndef _STEP_CHECK_MACHINE_H
#define _STEP_CHECK_MACHINE_H

#include "process.h"

struct cpu {
	u64 pc, sp;
	u64 registers[SFU_MAX_REGISTERS]; /* by DWARF number */
};

enum instruction {
	OTHER,
	CALL,
	INDIRECT, /* a return or a computed jump */
	SYSTEM_CALL,
	STORE_EXCLUSIVE,
	MARKER, /* see programs/marks.h */
};

void machine_read(pid_t tid, struct cpu *cpu);
/* A goroutine returns to just after the no-op that runtime.goexit starts with. */
bool machine_is_goexit(pid_t tid, u64 address);
void machine_skip_marker(pid_t tid);
enum instruction machine_decode(pid_t tid, u64 pc);
u64 machine_system_call(const struct cpu *cpu);
/* Valid only at the first instruction of a function. */
u64 machine_return_address(pid_t tid, const struct cpu *cpu);
/* The argument of a marker that has just trapped; false if none has. */
bool machine_marker(pid_t tid, const struct cpu *cpu, u64 *argument);
/* Lets the thread run freely until it gets to @address. */
void machine_run_to(pid_t tid, u64 address);

#endif /* _STEP_CHECK_MACHINE_H */
