// SPDX-License-Identifier: GPL-2.0-only
/* backtrace CASE: compares sfu_backtrace() with libgcc's backtrace(). */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <sframe-unwind.h>

#include "spot.h"

enum { ELSEWHERE, IN_MALLOC, IN_DLOPEN };

static struct stack ours, theirs;
static volatile sig_atomic_t phase, rounds, landed[3];
static timer_t timer;

static inline __attribute__((always_inline)) void ask_module(const void *context)
{
	int count = sfu_backtrace((void **)ours.frames, MAX_FRAMES, context);

	if (count < 0)
		err(1, "sfu_backtrace");
	ours.count = count;
}

/* The two calls return to different places in this function. */
static KEEP int compare_here(const void *a, const void *b)
{
	void *few[3] = { NULL };

	ask_libgcc(&theirs);
	ask_module(NULL);
	if (ours.frames[0] - theirs.frames[0] > 128)
		errx(1, "the first frame is not the caller's");
	expect_frames("here", ours.frames + 1, ours.count - 1,
		      theirs.frames + 1, theirs.count - 1);
	if (sfu_backtrace(few, 2, NULL) != 2 || (u64)few[1] != ours.frames[1] ||
	    few[2])
		errx(1, "a short buffer was not respected");
	return 0;
}

static void in_handler(int signal, siginfo_t *info, void *context)
{
	compare_here(NULL, NULL);
	/*
	 * libgcc's stack starts with three more frames: compare_here(), this
	 * handler and the signal trampoline.
	 */
	ask_module(context);
	expect_frames("context", ours.frames, ours.count, theirs.frames + 3,
		      theirs.count - 3);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
	const struct sigaction action = { .sa_sigaction = handler,
					  .sa_flags = SA_SIGINFO | SA_RESTART };

	sigaction(signal, &action, NULL);
}

/* Compares at every depth on the way down. */
static KEEP void descend(int depth)
{
	compare_here(NULL, NULL);
	if (depth)
		descend(depth - 1);
	USE(depth);
}

static void same_spot(void)
{
	int pair[2] = { 0 }, status;

	qsort(pair, 2, sizeof(*pair), compare_here);
	descend(200);
	handle(SIGUSR1, in_handler);
	raise(SIGUSR1);
	/* Close the library's descriptor, and reuse its number. */
	closefrom(3);
	USE(open("/dev/null", O_RDONLY));
	compare_here(NULL, NULL);
	if (!fork())
		exit(compare_here(NULL, NULL));
	if (wait(&status) < 0 || status)
		errx(1, "the child failed");
	if (sfu_backtrace((void **)8, 4, NULL) != -1 || errno != EFAULT ||
	    sfu_backtrace((void **)ours.frames, 4, (void *)8) != -1 ||
	    errno != EFAULT)
		errx(1, "a bad address was taken");
}

/*
 * Arms the timer with the shortest delay that still lets the program make
 * progress, however slow the machine is.
 */
static void arm_timer(u64 pc)
{
	static struct itimerspec soon = { .it_value.tv_nsec = 40000 };
	long delay = soon.it_value.tv_nsec;
	static u64 last;

	delay += pc + rounds == last ? delay / 8 : -delay / 16;
	soon.it_value.tv_nsec = sfu_min(delay, 100000000);
	last = pc + rounds;
	timer_settime(timer, 0, &soon, NULL);
}

/* Wherever the signal lands, the stack must end with the callers of storm(). */
static void in_storm(int signal, siginfo_t *info, void *context)
{
	u32 outer = theirs.count - 1;

	ask_module(context);
	expect_frames("storm",
		      ours.frames + ours.count - sfu_min(outer, ours.count),
		      sfu_min(outer, ours.count), theirs.frames + 1, outer);
	landed[phase]++;
	arm_timer(ours.frames[0]);
}

static KEEP void storm(int signals, const char *library)
{
	void *blocks[64] = { NULL };
	int i;

	ask_libgcc(&theirs);
	handle(SIGALRM, in_storm);
	timer_create(CLOCK_MONOTONIC, NULL, &timer);
	arm_timer(1);
	for (; landed[IN_MALLOC] < signals / 2; rounds++) {
		i = random() % ARRAY_SIZE(blocks);
		phase = IN_MALLOC;
		free(blocks[i]);
		blocks[i] = malloc(16 << i % 14);
		phase = ELSEWHERE;
	}
	for (; landed[IN_DLOPEN] < signals / 2; rounds++) {
		phase = IN_DLOPEN;
		blocks[0] = dlopen(library, RTLD_NOW);
		if (!blocks[0] || dlclose(blocks[0]))
			errx(1, "%s", dlerror());
		phase = ELSEWHERE;
	}
	signal(SIGALRM, SIG_IGN);
	printf("%d signals in malloc and free, %d in dlopen and dlclose, %d elsewhere\n",
	       landed[IN_MALLOC], landed[IN_DLOPEN], landed[ELSEWHERE]);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "storm")) {
		storm(atoi(argv[2]), argv[3]);
	} else if (!strcmp(argv[1], "input")) {
		while (getchar() != EOF)
			compare_here(NULL, NULL);
	} else {
		same_spot();
	}
	return 0;
}
