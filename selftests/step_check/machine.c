// SPDX-License-Identifier: GPL-2.0-only
/* The parts of the single-step checker that depend on the architecture. */
#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "machine.h"

static void transfer(int request, pid_t tid, struct user_regs_struct *regs)
{
	struct iovec vector = { regs, sizeof(*regs) };

	if (ptrace(request, tid, NT_PRSTATUS, &vector))
		err(1, "registers of %d", tid);
}

static u64 peek(pid_t tid, u64 address)
{
	return ptrace(PTRACE_PEEKTEXT, tid, address, 0);
}

#ifdef __x86_64__

#define PC rip
#define TRAP 0xcc
#define TRAP_MASK 0xff

void machine_read(pid_t tid, struct cpu *cpu)
{
	struct user_regs_struct r;

	transfer(PTRACE_GETREGSET, tid, &r);
	*cpu = (struct cpu){ r.rip,
			     r.rsp,
			     { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp,
			       r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
			       r.r14, r.r15 } };
}

enum instruction machine_decode(pid_t tid, u64 pc)
{
	static const u8 prefixes[] = { 0x2e, 0x3e, 0x66, 0x67, 0xf2, 0xf3 };
	u64 code = peek(tid, pc);
	u8 operation;

	while (((u8)code & 0xf0) == 0x40 ||
	       memchr(prefixes, (u8)code, sizeof(prefixes)))
		code >>= 8;
	operation = (u8)code == 0xff ? code >> 11 & 7 : 0;
	if ((u8)code == 0xe8 || operation == 2)
		return CALL;
	if ((u8)code == 0xc3 || (u8)code == 0xc2 || operation == 4)
		return INDIRECT;
	if ((u8)code == TRAP)
		return MARKER;
	return (u16)code == 0x050f ? SYSTEM_CALL : OTHER;
}

u64 machine_system_call(const struct cpu *cpu)
{
	return cpu->registers[0];
}

u64 machine_return_address(pid_t tid, const struct cpu *cpu)
{
	return peek(tid, cpu->sp);
}

bool machine_marker(pid_t tid, const struct cpu *cpu, u64 *argument)
{
	*argument = cpu->registers[0];
	return (u8)peek(tid, cpu->pc - 1) == TRAP;
}

bool machine_is_goexit(pid_t tid, u64 address)
{
	return address % 16 == 1 && (u16)peek(tid, address - 1) == 0xe890;
}

void machine_skip_marker(pid_t tid)
{
}

#else

#define PC pc
#define TRAP 0xd4200000
#define TRAP_MASK 0xffffffff

void machine_read(pid_t tid, struct cpu *cpu)
{
	struct user_regs_struct r;

	transfer(PTRACE_GETREGSET, tid, &r);
	*cpu = (struct cpu){ r.pc, r.sp };
	memcpy(cpu->registers, r.regs, sizeof(r.regs));
	cpu->registers[SFU_ARM64_SP] = r.sp;
}

enum instruction machine_decode(pid_t tid, u64 pc)
{
	u32 word = peek(tid, pc);

	if ((word & 0xfc000000) == 0x94000000 ||
	    (word & 0xfefff000) == 0xd63f0000)
		return CALL;
	if ((word & 0xfe000000) == 0xd6000000)
		return INDIRECT;
	if ((word & 0x3fe00000) == 0x08000000 ||
	    (word & 0xbfe00000) == 0x88200000)
		return STORE_EXCLUSIVE;
	if (word == TRAP)
		return MARKER;
	return word == 0xd4000001 ? SYSTEM_CALL : OTHER;
}

u64 machine_system_call(const struct cpu *cpu)
{
	return cpu->registers[8];
}

u64 machine_return_address(pid_t tid, const struct cpu *cpu)
{
	return cpu->registers[SFU_ARM64_LR];
}

bool machine_marker(pid_t tid, const struct cpu *cpu, u64 *argument)
{
	*argument = cpu->registers[0];
	return (u32)peek(tid, cpu->pc) == TRAP;
}

bool machine_is_goexit(pid_t tid, u64 address)
{
	return address % 16 == 4 && (u32)peek(tid, address - 4) == 0xaa0003e0;
}

void machine_skip_marker(pid_t tid)
{
	struct user_regs_struct regs;

	transfer(PTRACE_GETREGSET, tid, &regs);
	regs.pc += 4;
	transfer(PTRACE_SETREGSET, tid, &regs);
}

#endif

void machine_run_to(pid_t tid, u64 address)
{
	u64 original = peek(tid, address);
	struct user_regs_struct regs;
	int status;

	if (ptrace(PTRACE_POKETEXT, tid, address,
		   (original & ~(u64)TRAP_MASK) | TRAP) ||
	    ptrace(PTRACE_CONT, tid, 0, 0) ||
	    waitpid(tid, &status, __WALL) != tid || !WIFSTOPPED(status) ||
	    WSTOPSIG(status) != SIGTRAP ||
	    ptrace(PTRACE_POKETEXT, tid, address, original))
		errx(1, "%d did not get to its breakpoint", tid);
	transfer(PTRACE_GETREGSET, tid, &regs);
	regs.PC = address;
	transfer(PTRACE_SETREGSET, tid, &regs);
}
