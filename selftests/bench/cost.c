// SPDX-License-Identifier: GPL-2.0-only
/*
 * Prints the cost of one operation, in a guest whose nanoseconds are instructions.
 *
 *   cost sample FRAMES [MAPPINGS [LIBRARY]]   a sample, FRAMES deep (0: no stack)
 *   cost first FRAMES                         the same, with an empty rule cache
 *   cost turns | forks FRAMES PROCESSES       the same, as processes take turns
 *   cost sfu | libgcc | libunwind FRAMES      a backtrace by that library
 *   cost hostile                              the same, on the worst stack
 *   cost program STACKS COMMAND...            a timer sample of a real program
 *   cost under STACKS COMMAND...              samples a program that times itself
 *   cost spawn | map | map-code
 *
 * With BPF=1, a BPF program calls bpf_get_stackid() in place of each sample.
 */
#include <dlfcn.h>
#include <err.h>
#include <execinfo.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <sframe-unwind.h>

#include "../programs/marks.h"
#include "sampler.h"

#define RING_SIZE (256 << 10)
#define BATCHES 15
#define CALLS 100
#define BASE_FRAMES 6 /* measure(), sample(), main() and the C library's */
#define PERIOD_NS 20000
#define WARM_TURNS 3
#define TURNS 5

static bool with_stack = true, only_first, in_turn;
static int (*unwinder)(void **frames, int size);

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static int bpf(int command, union bpf_attr attr)
{
	int fd = syscall(SYS_bpf, command, &attr, sizeof(attr));

	if (fd < 0)
		err(1, "bpf");
	return fd;
}

/* The program returns 0, so that perf writes no sample. */
static int stackid_program(enum bpf_prog_type type)
{
	int map = bpf(BPF_MAP_CREATE,
		      (union bpf_attr){ .map_type = BPF_MAP_TYPE_STACK_TRACE,
					.key_size = 4,
					.value_size = 8 * PERF_MAX_STACK_DEPTH,
					.max_entries = 4096 });
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW | BPF_IMM, 2, BPF_PSEUDO_MAP_FD, 0, map },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, 3, .imm = BPF_F_USER_STACK },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stackid },
		{ BPF_ALU64 | BPF_MOV | BPF_K, 0 },
		{ BPF_JMP | BPF_EXIT },
	};
	u32 skipped = with_stack ? 0 : 4;

	return bpf(BPF_PROG_LOAD,
		   (union bpf_attr){ .prog_type = type,
				     .insn_cnt = ARRAY_SIZE(code) - skipped,
				     .insns = (uintptr_t)(code + skipped),
				     .license = (uintptr_t)"GPL" });
}

/* Tied to a CPU, as perf record's are, so that the deferral hook counts too. */
static int open_unread(struct perf_event_attr attr, pid_t pid)
{
	bool is_timer = attr.type == PERF_TYPE_SOFTWARE, by_bpf = getenv("BPF");
	int fd;

	if (!with_stack || by_bpf)
		attr.sample_type &= ~PERF_SAMPLE_CALLCHAIN;
	fd = syscall(SYS_perf_event_open, &attr, pid, 0, -1,
		     PERF_FLAG_FD_CLOEXEC);
	if (mmap(NULL, RING_SIZE + getpagesize(), PROT_READ, MAP_SHARED, fd,
		 0) == MAP_FAILED)
		err(1, "opening an event");
	if (by_bpf &&
	    ioctl(fd, PERF_EVENT_IOC_SET_BPF,
		  stackid_program(is_timer ? BPF_PROG_TYPE_PERF_EVENT :
					     BPF_PROG_TYPE_TRACEPOINT)))
		err(1, "attaching a BPF program");
	return fd;
}

/* JIT code that replaces other code gives a process a new key to the rule cache. */
static void map_new_code(void)
{
	static void *code;
	static int fd;

	fd = fd ?: open("/usr/bin/true", O_RDONLY);
	code = mmap(code, 1, PROT_EXEC, MAP_PRIVATE | (code ? MAP_FIXED : 0),
		    fd, 0);
	code = mmap(code, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		    -1, 0);
	if (code == MAP_FAILED)
		err(1, "mmap");
}

/* One of the processes that take turns. The parent reads what each has measured. */
static __always_inline void take_turns(void)
{
	double start, clock_cost, total = 0;
	char nothing;
	int i;

	USE(write(STDOUT_FILENO, &total, sizeof(total)));
	USE(read(STDIN_FILENO, &nothing, 1));
	for (i = 0; i < WARM_TURNS + TURNS; i++) {
		sched_yield();
		start = now();
		clock_cost = now() - start;
		start = now();
		traced_call();
		if (i >= WARM_TURNS)
			total += (now() - start - clock_cost) / TURNS;
	}
	/* Let the others finish first. */
	sched_yield();
	exit(write(STDOUT_FILENO, &total, sizeof(total)) < 0);
}

static KEEP void measure(void)
{
	struct perf_event_attr attr =
		sampler_tracepoint("syscalls/sys_enter_getppid");
	static struct sample first;
	struct ring sampler;
	u64 least = U64_MAX, clock_cost = U64_MAX;
	double start;
	int batch, i;

	if (in_turn)
		take_turns();
	if (!unwinder) {
		sampler_open(&sampler, attr, 0, 0, RING_SIZE);
		traced_call();
		sampler_next(&sampler, &first);
		open_unread(attr, 0);
		ring_close(&sampler);
	}
	for (i = 0; only_first && i < CALLS; i++) {
		map_new_code();
		start = now();
		clock_cost = sfu_min(clock_cost, now() - start);
		start = now();
		traced_call();
		least = sfu_min(least, CALLS * (now() - start));
	}
	if (only_first)
		least -= CALLS * clock_cost;
	/* The quickest batch is the one that nothing else has interrupted. */
	for (batch = 0; !only_first && batch < BATCHES; batch++) {
		start = now();
		for (i = 0; !unwinder && i < CALLS; i++)
			traced_call();
		for (i = 0; unwinder && i < CALLS; i++)
			first.stack.count = unwinder((void **)first.stack.frames,
						     MAX_FRAMES);
		least = sfu_min(least, now() - start);
	}
	printf("%.0f %u\n", (double)least / CALLS, first.stack.count);
}

static void (*const links[128])(int left);

/* Distinct functions, with frames of many sizes and registers to save. */
#define LINK(n)                                            \
	static KEEP void link_##n(int left)                \
	{                                                  \
		char buffer[16 + 16 * (n % 23)];           \
		int kept = left * n, also = left ^ n;      \
                                                           \
		USE(buffer);                               \
		asm("" : "+r"(kept), "+r"(also));          \
		if (left)                                  \
			links[left - 1](left - 1);         \
		else                                       \
			measure();                         \
		asm volatile("" : : "r"(kept), "r"(also)); \
	}
#define NAME(n) link_##n,
/* clang-format off */
#define EIGHT(x, n) x(n##0) x(n##1) x(n##2) x(n##3) x(n##4) x(n##5) x(n##6) x(n##7)
#define SIXTY_FOUR(x, n) \
	EIGHT(x, n##0) EIGHT(x, n##1) EIGHT(x, n##2) EIGHT(x, n##3) \
	EIGHT(x, n##4) EIGHT(x, n##5) EIGHT(x, n##6) EIGHT(x, n##7)

SIXTY_FOUR(LINK, 1)
SIXTY_FOUR(LINK, 2)

static void (*const links[128])(int left) = {
	SIXTY_FOUR(NAME, 1) SIXTY_FOUR(NAME, 2)
};

/* clang-format on */

static int nr_links;

static KEEP void descend(void)
{
	links[nr_links - 1](nr_links - 1);
}

static KEEP void sample(int frames, int mappings, const char *library)
{
	void (*through)(void (*callback)(void));
	char *region;

	with_stack = frames;
	nr_links = frames ? frames - BASE_FRAMES : 1;
	region = mmap(NULL, 2ul * mappings * getpagesize(), PROT_NONE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (mappings--)
		mprotect(region + 2ul * mappings * getpagesize(), 1, PROT_EXEC);
	if (library) {
		through = dlsym(dlopen(library, RTLD_NOW), "plugin_entry");
		nr_links--;
		through(descend);
	} else {
		descend();
	}
	USE(0);
}

static int by_value(const void *a, const void *b)
{
	return *(const double *)a - *(const double *)b;
}

/* With @execs, each has its own addresses. Prints the median cost. */
static KEEP void turns(char *frames, int count, bool execs)
{
	struct perf_event_attr attr =
		sampler_tracepoint("syscalls/sys_enter_getppid");
	double *costs = calloc(count, sizeof(*costs));
	int go[2], results[2], i;

	with_stack = atoi(frames);
	/* In this class, a process that yields goes to the end of the queue. */
	if (pipe2(go, O_CLOEXEC) || pipe2(results, O_CLOEXEC) ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		err(1, "setting up");
	for (i = 0; i < count; i++) {
		if (!fork()) {
			dup2(go[0], STDIN_FILENO);
			dup2(results[1], STDOUT_FILENO);
			close(go[1]);
			in_turn = true;
			/* This function is one frame more. */
			if (!execs)
				sample(sfu_max(atoi(frames), 1) - 1, 0, NULL);
			_exit(execl("/proc/self/exe", "cost", "turn", frames,
				    NULL));
		}
		USE(read(results[0], costs, sizeof(*costs)));
	}
	open_unread(attr, -1);
	usleep(100000);
	close(go[1]);
	for (i = 0; i < count; i++)
		if (read(results[0], costs + i, sizeof(*costs)) <= 0)
			err(1, "read");
	qsort(costs, count, sizeof(*costs), by_value);
	printf("%.0f %s\n", costs[count / 2], frames);
}

/* As many rows as fit in a block come before the call. */
static __attribute__((aligned(256))) KEEP void dense(int left)
{
#ifdef __x86_64__
	asm volatile(
		".rept 115; push %rax; .cfi_adjust_cfa_offset 8; pop %rax; .cfi_adjust_cfa_offset -8; .endr");
#else
	asm volatile(
		".rept 28; sub sp, sp, #16; .cfi_adjust_cfa_offset 16; add sp, sp, #16; .cfi_adjust_cfa_offset -16; .endr");
#endif
	if (left)
		dense(left - 1);
	else
		measure();
	USE(0);
}

/* Returns the time that it ran for, on the CPU. */
static double run(char **command, u64 period)
{
	struct perf_event_attr attr =
		ring_software_event(PERF_COUNT_SW_TASK_CLOCK);
	int go[2], fd, status;
	u64 time;
	pid_t pid;

	if (pipe(go))
		err(1, "pipe");
	pid = fork();
	if (!pid) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		USE(read(go[0], &status, 1));
		execvp(command[0], command);
		err(1, "%s", command[0]);
	}
	attr.sample_period = period;
	attr.disabled = true;
	attr.enable_on_exec = true;
	fd = open_unread(attr, pid);
	if (write(go[1], "", 1) != 1 || waitpid(pid, &status, 0) != pid ||
	    status || read(fd, &time, sizeof(time)) != sizeof(time))
		errx(1, "%s failed", command[0]);
	return time;
}

/* Sampling takes a fixed time per period, so the slowdown gives its cost. */
static void program(char **command)
{
	double unsampled;

	run(command, 1ull << 60);
	unsampled = run(command, 1ull << 60);
	printf("%.0f\n", PERIOD_NS * (1 - unsampled / run(command, PERIOD_NS)));
}

static void under(char **command)
{
	open_unread(sampler_tracepoint("syscalls/sys_enter_getppid"), -1);
	usleep(100000);
	if (!fork())
		_exit(execvp(command[0], command));
	wait(NULL);
}

static void spawn(void)
{
	if (!fork())
		_exit(execl("/usr/bin/true", "true", NULL));
	wait(NULL);
}

static void map(void)
{
	munmap(mmap(NULL, 65536, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	       65536);
}

static void map_code(void)
{
	static int fd;

	fd = fd ?: open("/usr/bin/true", O_RDONLY);
	munmap(mmap(NULL, 16384, PROT_EXEC, MAP_PRIVATE, fd, 0), 16384);
}

/*
 * The time that all tasks have run, kernel workers included, without idle time.
 */
static double busy_time(void)
{
	FILE *file = fopen("/proc/schedstat", "r");
	char line[256];
	double time = 0;

	while (fgets(line, sizeof(line), file))
		if (sscanf(line, "cpu0 %*s %*s %*s %*s %*s %*s %lf", &time) == 1)
			break;
	fclose(file);
	return time;
}

static void repeat(void (*operation)(void), int batches, int count)
{
	u64 least = U64_MAX;
	double start;
	int i;

	while (batches--) {
		usleep(100000);
		start = busy_time();
		for (i = 0; i < count; i++)
			operation();
		usleep(50000);
		least = sfu_min(least, busy_time() - start);
	}
	printf("%.0f\n", (double)least / count);
}

static int by_module(void **frames, int size)
{
	return sfu_backtrace(frames, size, NULL);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "sfu"))
		unwinder = by_module;
	else if (!strcmp(argv[1], "libgcc"))
		unwinder = backtrace;
	else if (!strcmp(argv[1], "libunwind"))
		unwinder = dlsym(dlopen("libunwind.so.8", RTLD_NOW),
				 "unw_backtrace");

	only_first = !strcmp(argv[1], "first");
	in_turn = !strcmp(argv[1], "turn");
	if (unwinder || only_first || in_turn || !strcmp(argv[1], "sample")) {
		sample(atoi(argv[2]), argc > 3 ? atoi(argv[3]) : 0,
		       argc > 4 ? argv[4] : NULL);
	} else if (!strcmp(argv[1], "turns") || !strcmp(argv[1], "forks")) {
		turns(argv[2], atoi(argv[3]), argv[1][0] == 't');
	} else if (!strcmp(argv[1], "hostile")) {
		dense(130);
	} else if (!strcmp(argv[1], "program")) {
		with_stack = atoi(argv[2]);
		program(argv + 3);
	} else if (!strcmp(argv[1], "under")) {
		with_stack = atoi(argv[2]);
		under(argv + 3);
	} else if (!strcmp(argv[1], "spawn")) {
		repeat(spawn, 5, 64);
	} else {
		repeat(strcmp(argv[1], "map") ? map_code : map, 5, 4000);
	}
	return 0;
}
