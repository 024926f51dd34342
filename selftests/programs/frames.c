// SPDX-License-Identifier: GPL-2.0-only
/* Every awkward kind of frame, one case per argument, for step_check to step. */
#include <alloca.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "marks.h"

#define STACK_SIZE (256 << 10)

int plugin_entry(void (*callback)(void));
int plugin_tls(void);
void asm_frames(void (*callback)(void));
void asm_without_cfi(void (*callback)(void));
void fiber_switch(void **save_sp, void *new_sp);
void *fiber_prepare(void *top, void (*function)(void));
extern const char jit_start[], jit_end[];

static int counter;
static jmp_buf jump;

static KEEP void leaf(void)
{
	USE(++counter);
}

static KEEP void middle(void)
{
	char buffer[40];

	USE(buffer);
	leaf();
	USE(buffer);
}

static KEEP void tail(void)
{
	middle();
}

/* The prologue runs on one path only, and each path has its own epilogue. */
static KEEP long wrapped(long depth, long a, long b)
{
	if (!depth)
		return a;
	a = wrapped(depth - 1, b, a + b);
	if (a & 1)
		return a * wrapped(0, b, depth);
	tail();
	return a + b + depth;
}

static __attribute__((cold)) KEEP void rarely(void)
{
	middle();
	USE(0);
}

static KEEP void hot_and_cold(int rare)
{
	char buffer[24];

	USE(buffer);
	if (__builtin_expect(rare, 0)) {
		rarely();
		USE(buffer);
		rarely();
	}
	USE(buffer);
}

static void plain(void)
{
	tail();
	USE(wrapped(6, 1, 2));
	hot_and_cold(0);
	hot_and_cold(1);
}

static KEEP void megabytes(void)
{
	char buffer[(1 << 20) + 4096];

	USE(buffer);
	middle();
	USE(buffer);
}

static KEEP void variable(int size)
{
	USE(alloca(size));
	middle();
	USE(alloca(8 * size));
	middle();
	USE(0);
}

/* Alignment together with an array of variable length makes GCC use DRAP. */
static KEEP void realigned(int size, int a, int b, int c, int d, int e, int f)
{
	char aligned[128] __attribute__((aligned(128)));
	void *array = alloca(size + f);

	USE(aligned);
	USE(array);
	variable(size);
	USE(aligned);
}

/* The callee's epilogue must give this one its frame pointer back. */
static KEEP void above_realigned(int size)
{
	USE(alloca(size));
	realigned(size, 1, 2, 3, 4, 5, 6);
	USE(0);
}

static void large(void)
{
	megabytes();
	variable(3000);
	above_realigned(100);
}

static __attribute__((noreturn)) KEEP void leave_by_jump(void)
{
	longjmp(jump, 1);
}

/* Its return address is the first byte of whatever comes next. */
static KEEP void ends_in_call(void)
{
	middle();
	leave_by_jump();
}

static void long_jump(void)
{
	if (!setjmp(jump))
		ends_in_call();
	middle();
}

static int compare(const void *a, const void *b)
{
	middle();
	return *(const int *)a - *(const int *)b;
}

/* Each of these is bound lazily, on its first call. */
static void lazy_binding(void)
{
	int numbers[] = { 3, 1, 2 };
	char text[32];

	USE(plugin_entry(middle));
	qsort(numbers, 3, sizeof(*numbers), compare);
	snprintf(text, sizeof(text), "%d", numbers[0]);
	USE(strspn(text, "123"));
}

static int (*dynamic_tls)(void);

/* The first use calls from the descriptor's trampoline into malloc(). */
static void tls_descriptor(void)
{
	USE(dynamic_tls());
	USE(dynamic_tls());
}

static void assembly(void)
{
	asm_frames(middle);
	asm_without_cfi(middle);
}

static void *in_thread(void *unused)
{
	middle();
	return NULL;
}

static void thread(void)
{
	pthread_t other;

	if (pthread_create(&other, NULL, in_thread, NULL) ||
	    pthread_join(other, NULL))
		errx(1, "pthread_create failed");
}

static void children(void)
{
	if (!vfork())
		_exit(0);
	wait(NULL);
	if (!fork()) {
		middle();
		_exit(0);
	}
	wait(NULL);
}

static void vdso(void)
{
	struct timespec now;
	struct timeval value;

	clock_gettime(CLOCK_MONOTONIC, &now);
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	clock_getres(CLOCK_MONOTONIC, &now);
	gettimeofday(&value, NULL);
}

static void on_signal(int number)
{
	if (number == SIGUSR1)
		kill(getpid(), SIGUSR2);
	middle();
	USE(0);
}

static KEEP void raise_nested(int flags)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = flags };

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	kill(getpid(), SIGUSR1);
	USE(0);
}

static void signals(void)
{
	raise_nested(0);
}

/* The second arrives before the first one's handler has run an instruction. */
static void signals_at_once(void)
{
	sigset_t both;

	signal(SIGUSR2, on_signal);
	signal(SIGALRM, on_signal);
	sigemptyset(&both);
	sigaddset(&both, SIGUSR2);
	sigaddset(&both, SIGALRM);
	sigprocmask(SIG_BLOCK, &both, NULL);
	kill(getpid(), SIGUSR2);
	kill(getpid(), SIGALRM);
	sigprocmask(SIG_UNBLOCK, &both, NULL);
}

static KEEP void on_alternate_stack(void *memory)
{
	stack_t stack = { .ss_sp = memory, .ss_size = STACK_SIZE };

	if (sigaltstack(&stack, NULL))
		err(1, "sigaltstack");
	raise_nested(SA_ONSTACK);
	USE(0);
}

static char *new_stack(void)
{
	static char *next = (char *)(1ul << 33);

	next += 1ul << 30;
	return mmap(next, STACK_SIZE, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

static void alternate_stacks(void)
{
	char above[STACK_SIZE];

	on_alternate_stack(above);
	on_alternate_stack(new_stack());
}

static char *guarded;

static void on_fault(int number)
{
	mprotect(guarded, STACK_SIZE, PROT_READ | PROT_WRITE);
}

/* Interrupted at its first instruction, so pc - 1 is in another function. */
static KEEP void touch(char *byte)
{
	*byte = 0;
}

static void fault(void)
{
	guarded = new_stack();
	mprotect(guarded, STACK_SIZE, PROT_NONE);
	signal(SIGSEGV, on_fault);
	touch(guarded);
	USE(0);
}

static ucontext_t main_context, other_context;

static void in_context(void)
{
	middle();
	swapcontext(&other_context, &main_context);
	middle();
	USE(0);
}

static void contexts(void)
{
	getcontext(&other_context);
	other_context.uc_stack =
		(stack_t){ .ss_sp = new_stack(), .ss_size = STACK_SIZE };
	other_context.uc_link = &main_context;
	makecontext(&other_context, in_context, 0);
	swapcontext(&main_context, &other_context);
	middle();
	swapcontext(&main_context, &other_context);
	USE(0);
}

static void *main_sp, *fiber_sp;

static void in_fiber(void)
{
	for (;;) {
		middle();
		fiber_switch(&fiber_sp, main_sp);
	}
}

static void fibers(void)
{
	fiber_sp = fiber_prepare(new_stack() + STACK_SIZE, in_fiber);
	fiber_switch(&main_sp, fiber_sp);
	fiber_switch(&main_sp, fiber_sp);
	USE(0);
}

static KEEP void above_jit(void (*code)(void (*callback)(void)))
{
	char buffer[72];

	USE(buffer);
	code(plain);
	USE(buffer);
}

static void jit(void)
{
	char *code = new_stack();

	memcpy(code, jit_start, jit_end - jit_start);
	__builtin___clear_cache(code, code + (jit_end - jit_start));
	mprotect(code, STACK_SIZE, PROT_READ | PROT_EXEC);
	above_jit((void *)code);
	USE(0);
}

#define CASE(function) { #function, function }

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(plain),	    CASE(large),	   CASE(long_jump),
	CASE(lazy_binding), CASE(tls_descriptor),  CASE(assembly),
	CASE(thread),	    CASE(children),	   CASE(vdso),
	CASE(signals),	    CASE(signals_at_once), CASE(alternate_stacks),
	CASE(fault),	    CASE(contexts),	   CASE(fibers),
	CASE(jit),
};

int main(int argc, char **argv)
{
	size_t i;

	if (argc > 2) {
		dynamic_tls = dlsym(dlopen(argv[2], RTLD_LAZY), "plugin_tls");
		if (!dynamic_tls)
			errx(1, "%s", dlerror());
	}
	for (i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		if (argc == 1) {
			puts(cases[i].name);
		} else if (!strcmp(argv[1], cases[i].name)) {
			STEPPED(cases[i].run());
			return 0;
		}
	}
	return argc > 1;
}
