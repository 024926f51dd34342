// SPDX-License-Identifier: GPL-2.0-only
/*
 * Single-steps a program, and at every instruction compares our stack with a
 * shadow stack of the calls that it has really made.
 *
 *   -k    ask the module, by a sample as the thread stops; else run the core
 *   -m    step only between the program's marks (programs/marks.h)
 *   -g    of several frames in a row in generated code, compare only the first
 *   -j F  the program is HotSpot, and has written to F where its interpreter is
 *   -n N  stop after N steps
 *   -p P  demand P percent of whole stacks, not 100
 *   -c    excuse instructions whose own CFI is wrong
 */
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "java.h"
#include "score.h"

#define MAX_THREADS 64
#define RING_SIZE (128 << 10)
#define STACK_WINDOW 8192
#define MAX_VDSO_STEPS 400
#define KERNEL_MAX_FRAMES 127
#define ENTRY_CODE_SIZE 64

struct thread {
	pid_t tid;
	bool stepping, is_new, announced;
	bool entering_handler;
	struct cpu cpu; /* before the step */
	enum instruction instruction;
	u32 vdso_steps;
	struct shadow shadow;
	struct streak streak;
	struct ring sampler;
};

static struct thread threads[MAX_THREADS];
static struct process process;
static bool in_kernel, marked, merges_generated;
static const char *java_file;

static struct thread *find_thread(pid_t tid)
{
	struct thread *thread, *unused = NULL;

	for (thread = threads; thread < threads + MAX_THREADS; thread++) {
		if (thread->tid == tid)
			return thread;
		if (!thread->tid)
			unused = thread;
	}
	if (!unused)
		errx(1, "too many threads");
	*unused = (struct thread){ .tid = tid, .is_new = true };
	return unused;
}

static void ask_kernel(struct thread *thread, struct stack *stack)
{
	static struct sample sample;
	bool any = false;
	u64 switches;

	while (sampler_next(&thread->sampler, &sample))
		any = true;
	/* If perf has counted none, the fault is not in the sampling path. */
	if (!any && read(thread->sampler.fd, &switches, sizeof(switches)) > 0)
		warnx("perf has counted %" PRIu64 " switches", switches);
	if (!any)
		errx(1, "no sample for step %" PRIu64, score_steps());
	stack->count = sample.stack.count;
	memcpy(stack->frames, sample.stack.frames, stack->count * sizeof(u64));
}

static void ask_core(struct thread *thread, struct stack *stack)
{
	struct sfu_trace trace = { .frames = stack->frames,
				   .max_frames = MAX_FRAMES };
	struct sfu_env *env = &process.env;
	static u8 window[STACK_WINDOW];
	bool whole;

	memcpy(env->registers, thread->cpu.registers, sizeof(env->registers));
	env->window = window;
	env->window_start = thread->cpu.sp & ~4095ull;
	whole = process_read(thread->tid, env->window_start, window,
			     sizeof(window));
	env->window_size = whole ? sizeof(window) : 0;
	sfu_walk(env, thread->cpu.pc, &trace);
	stack->count = trace.nr_frames;
}

static void our_stack(struct thread *thread, struct stack *stack)
{
	struct sfu_code code;

	/* Another thread may have mapped code. */
	if (process.pid != thread->tid ||
	    !sfu_env_code(&process.env, thread->cpu.pc, &code))
		process_scan(&process, thread->tid, !in_kernel);
	(in_kernel ? ask_kernel : ask_core)(thread, stack);
}

static bool is_generated(u64 address)
{
	struct sfu_code code;

	return sfu_env_code(&process.env, address, &code) && !code.is_file;
}

/* PCRE2's subroutines run in their pattern's frame, and need not return. */
static void merge_generated(struct stack *stack)
{
	u32 i, count = 0;

	for (i = 0; i < stack->count; i++)
		if (!count || !is_generated(stack->frames[i]) ||
		    !is_generated(stack->frames[count - 1]))
			stack->frames[count++] = stack->frames[i];
	stack->count = count;
}

static void check_stack(struct thread *thread)
{
	static struct stack ours, expected;

	our_stack(thread, &ours);
	(java_file ? java_stack : shadow_stack)(&thread->shadow, thread->cpu.pc,
						&expected);
	/*
	 * If an outermost AArch64 function makes a tail call, x30 still holds
	 * the return address of its last call, so that frame is right.
	 */
	if (process.env.arch == SFU_ARM64 && expected.count == 1 &&
	    ours.count == 2 &&
	    thread->cpu.registers[SFU_ARM64_LR] ==
		    thread->shadow.now.last_return) {
		shadow_push(&thread->shadow, thread->shadow.now.last_return,
			    thread->cpu.sp);
		shadow_stack(&thread->shadow, thread->cpu.pc, &expected);
	}
	if (merges_generated) {
		merge_generated(&ours);
		merge_generated(&expected);
	}
	if (in_kernel)
		expected.count = sfu_min(expected.count, KERNEL_MAX_FRAMES);
	score_add(&thread->streak,
		  &(struct step){ &process, thread->tid, &ours, &expected });
}

static u64 entry_point(pid_t tid)
{
	char *path = format_text("/proc/%d/auxv", tid);
	FILE *file = fopen(path, "r");
	u64 pair[2] = { 0 };

	while (file && fread(pair, sizeof(pair), 1, file) && pair[0] != AT_ENTRY)
		;
	fclose(file);
	free(path);
	return pair[1];
}

static bool is_outermost(pid_t tid, u64 address)
{
	return address - entry_point(tid) <= ENTRY_CODE_SIZE ||
	       machine_is_goexit(tid, address);
}

/*
 * Starts the shadow stack at a mark, where main() passes its return address.
 * The frames above that are copied from our own walk, if they lead to the entry
 * point or to where Go ends a goroutine. Other tests check those frames.
 */
static void begin(struct thread *thread, u64 return_address)
{
	static struct stack ours;
	u32 i;

	if (java_file)
		java_find_interpreter(java_file);
	process.pid = 0;
	our_stack(thread, &ours);
	if (ours.count < 3 || ours.frames[1] != return_address ||
	    !is_outermost(thread->tid, ours.frames[ours.count - 1]))
		errx(1, "the stack at the first mark is not whole (%u frames)",
		     ours.count);
	thread->shadow.now.list.count = 0;
	for (i = ours.count - 1; i; i--)
		shadow_push(&thread->shadow, ours.frames[i], 0);
}

static void end_switch(struct thread *thread, u64 pc)
{
	static struct stack arrival;

	shadow_stack(&thread->shadow, pc, &arrival);
	score_end_streak(&thread->streak, &arrival);
}

static void follow(struct thread *thread, const struct cpu *now)
{
	struct shadow *shadow = &thread->shadow;
	u64 number = machine_system_call(&thread->cpu);

	if (thread->entering_handler) {
		thread->entering_handler = false;
		shadow_push(shadow, thread->cpu.pc, 0);
		shadow_push(shadow, machine_return_address(thread->tid, now),
			    now->sp + sfu_call_push(SFU_HOST_ARCH));
	} else if (thread->instruction == CALL && now->pc != thread->cpu.pc) {
		shadow_push(shadow, machine_return_address(thread->tid, now),
			    thread->cpu.sp);
	} else if (java_file && thread->instruction != SYSTEM_CALL) {
		java_follow(shadow, thread->tid, thread->cpu.pc,
			    thread->instruction == INDIRECT, now);
	} else if (thread->instruction == INDIRECT) {
		if (shadow_after_jump(shadow, thread->tid, now))
			end_switch(thread, now->pc);
	} else if (thread->instruction == SYSTEM_CALL &&
		   now->pc != thread->cpu.pc) {
		if (number == SYS_rt_sigreturn)
			shadow->now.list.count--;
		if (number == SYS_mmap || number == SYS_mprotect ||
		    number == SYS_mremap)
			process.pid = 0;
	}
	thread->cpu = *now;
}

/*
 * Some loops never end when single-stepped: a step clears the exclusive
 * monitor, and takes longer than the vDSO's clock tick.
 */
static bool is_stuck(struct thread *thread)
{
	struct sfu_code code;

	if (sfu_env_code(&process.env, thread->cpu.pc, &code) &&
	    !strcmp(code.owner, "[vdso]"))
		thread->vdso_steps++;
	else
		thread->vdso_steps = 0;
	return thread->instruction == STORE_EXCLUSIVE ||
	       thread->vdso_steps > MAX_VDSO_STEPS;
}

static void step(struct thread *thread)
{
	struct calls *calls = &thread->shadow.now;

	for (;;) {
		thread->instruction =
			machine_decode(thread->tid, thread->cpu.pc);
		if (!is_stuck(thread))
			break;
		machine_run_to(
			thread->tid,
			calls->list.items[--calls->list.count].return_address);
		machine_read(thread->tid, &thread->cpu);
	}
	thread->stepping &= !(marked && thread->instruction == MARKER);
	ptrace(thread->stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, thread->tid,
	       0, 0);
}

static void start(struct thread *thread)
{
	if (in_kernel)
		sampler_open(&thread->sampler,
			     ring_software_event(PERF_COUNT_SW_CONTEXT_SWITCHES),
			     thread->tid, -1, RING_SIZE);
	thread->is_new = false;
	if (!thread->stepping) {
		ptrace(PTRACE_CONT, thread->tid, 0, 0);
		return;
	}
	/*
	 * With -k this stop has no sample, since the event was opened after it.
	 */
	if (!in_kernel)
		check_stack(thread);
	step(thread);
}

static void trace_child(struct thread *parent)
{
	struct thread *child;
	unsigned long tid;
	int status;

	ptrace(PTRACE_GETEVENTMSG, parent->tid, 0, &tid);
	child = find_thread(tid);
	if (!child->announced)
		waitpid(tid, &status, __WALL);
	machine_read(tid, &child->cpu);
	child->stepping = parent->stepping;
	/* A child on a new stack has made no calls yet. */
	if (child->cpu.sp == parent->cpu.sp)
		shadow_copy(&child->shadow, &parent->shadow);
	start(child);
}

static void on_trap(struct thread *thread)
{
	struct cpu now;
	u64 argument;

	machine_read(thread->tid, &now);
	if (thread->stepping) {
		follow(thread, &now);
		check_stack(thread);
	} else if (machine_marker(thread->tid, &now, &argument)) {
		thread->cpu = now;
		thread->stepping = argument;
		if (argument)
			begin(thread, argument);
		machine_skip_marker(thread->tid);
		machine_read(thread->tid, &thread->cpu);
	}
	step(thread);
}

static bool has_handler(pid_t tid, int signal)
{
	char *path = format_text("/proc/%d/status", tid), line[256];
	FILE *file = fopen(path, "r");
	unsigned long caught = 0;

	while (fgets(line, sizeof(line), file) &&
	       sscanf(line, "SigCgt: %lx", &caught) != 1)
		;
	fclose(file);
	free(path);
	return caught >> (signal - 1) & 1;
}

static void on_stop(struct thread *thread, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);
	struct cpu now;

	if (event == PTRACE_EVENT_EXEC) {
		thread->shadow = (struct shadow){ 0 };
		thread->instruction = OTHER;
		process.pid = 0;
	} else if (event) {
		trace_child(thread);
	} else if (signal == SIGTRAP) {
		on_trap(thread);
		return;
	} else if (thread->stepping) {
		machine_read(thread->tid, &now);
		if (now.pc != thread->cpu.pc)
			follow(thread, &now);
		thread->instruction = machine_decode(thread->tid, now.pc);
		thread->entering_handler = has_handler(thread->tid, signal);
	}
	ptrace(thread->stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, thread->tid,
	       0, event ? 0 : signal);
}

static pid_t launch(char **argv)
{
	struct thread *thread;
	cpu_set_t one;
	int status;
	pid_t pid;

	/* Tracer and tracee alternate, which is faster on one CPU. */
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	pid = fork();
	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(argv[0], argv);
		err(127, "%s", argv[0]);
	}
	if (waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status))
		errx(1, "cannot start %s", argv[0]);
	ptrace(PTRACE_SETOPTIONS, pid, 0,
	       PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
		       PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC);
	thread = find_thread(pid);
	thread->stepping = !marked;
	machine_read(pid, &thread->cpu);
	start(thread);
	return pid;
}

/* Returns whether the program ran as it should. */
static bool supervise(pid_t first, u64 max_steps)
{
	struct thread *thread;
	int status;

	while (score_steps() < max_steps) {
		thread = find_thread(waitpid(-1, &status, __WALL));
		if (thread->tid < 0)
			err(1, "waitpid");
		if (WIFSTOPPED(status)) {
			/* A child may stop before its parent tells us of it. */
			thread->announced = thread->is_new;
			if (!thread->is_new)
				on_stop(thread, status);
			continue;
		}
		score_end_streak(&thread->streak, NULL);
		if (thread->sampler.page)
			ring_close(&thread->sampler);
		if (thread->tid == first) {
			if (status)
				warnx("the program ended with status %#x",
				      status);
			return !status;
		}
		thread->tid = 0;
	}
	return true;
}

int main(int argc, char **argv)
{
	bool allow_wrong_cfi = false, ran;
	u64 max_steps = U64_MAX;
	double percent = 100;
	int option, i;

	while ((option = getopt(argc, argv, "+kmcgj:n:p:")) != -1) {
		in_kernel |= option == 'k';
		marked |= option == 'm';
		merges_generated |= option == 'g';
		allow_wrong_cfi |= option == 'c';
		if (option == 'j')
			java_file = optarg;
		if (option == 'n')
			max_steps = strtoull(optarg, NULL, 0);
		if (option == 'p')
			percent = strtod(optarg, NULL);
		if (option == '?')
			return 2;
	}
	if (optind == argc)
		errx(2,
		     "usage: step_check [-kmcg] [-j FILE] [-n STEPS] [-p PERCENT] PROGRAM...");
	ran = supervise(launch(argv + optind), max_steps);
	for (i = 0; i < MAX_THREADS; i++)
		score_end_streak(&threads[i].streak, NULL);
	return !(score_report(percent, allow_wrong_cfi) && ran);
}
