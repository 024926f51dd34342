// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded into a real program. At some of its calls of malloc(), times the core
 * and other unwinders on that same stack. At exit, prints nanoseconds per frame.
 * Its instrumented build counts the memory that the core touches instead.
 */
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <err.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include "process.h"
#include "sampler.h"
#include "touches.h"

#define MAX_SPOTS 150
#define WARM_ROUNDS 20
#define EVICTION_SIZE (96 << 20)

#ifdef __SANITIZE_ADDRESS__
#define COUNTS true
#else
#define COUNTS false
#endif

void *__libc_malloc(size_t size);

enum unwinder { CORE, LIBUNWIND, LIBGCC, LIBDW, FRAME_POINTERS, NR_UNWINDERS };

static const char *const names[] = { "core", "libunwind", "libgcc", "libdw",
				     "frame-pointers" };
static struct {
	double warm, cold, frames;
} totals[NR_UNWINDERS];

static struct touches cached, uncached;
static int (*unw_backtrace)(void **frames, int size);
static struct process process;
static struct stack stack;
static u64 chain[2 * MAX_FRAMES], pc;
static u8 *eviction;
static Dwfl *dwfl;
static int calls, spots, every;
static __thread bool is_measuring_thread;

static bool copy_own(struct sfu_env *env, u64 address, void *to, u32 size)
{
	return process_read(getpid(), address, to, size);
}

static _Unwind_Reason_Code add_libgcc_frame(struct _Unwind_Context *context,
					    void *unused)
{
	stack.frames[stack.count++] = _Unwind_GetIP(context);
	return stack.count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static int add_libdw_frame(Dwfl_Frame *frame, void *unused)
{
	dwfl_frame_pc(frame, &stack.frames[stack.count++], NULL);
	return stack.count < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static pid_t only_thread(Dwfl *unused, void *argument, void **thread)
{
	bool first = !*thread;

	*thread = &process;
	return first ? getpid() : 0;
}

static bool read_for_libdw(Dwfl *unused, Dwarf_Addr address, Dwarf_Word *word,
			   void *argument)
{
	return sfu_env_read(&process.env, address, word);
}

static bool registers_for_libdw(Dwfl_Thread *thread, void *argument)
{
	dwfl_thread_state_register_pc(thread, pc);
	return dwfl_thread_state_registers(thread, 0, 16, process.env.registers);
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name,
			 Dwarf_Addr base, const char *file, const char *link,
			 GElf_Word checksum, char **found)
{
	return -1;
}

static void prepare(void)
{
	static const Dwfl_Callbacks files = { dwfl_linux_proc_find_elf,
					      no_debug_file };
	static const Dwfl_Thread_Callbacks threads = {
		.next_thread = only_thread,
		.memory_read = read_for_libdw,
		.set_initial_registers = registers_for_libdw
	};
	extern void *__libc_stack_end;
	int i;

	/* RTLD_LOCAL, or its symbols would override libgcc's. */
	unw_backtrace = dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL),
			      "unw_backtrace");
	process_scan(&process, getpid(), true);
	process.env.copy = copy_own;
	process.env.window_size = 8 << 20;
	process.env.window_start = (u64)__libc_stack_end + 64 -
				   process.env.window_size;
	process.env.window = (u8 *)process.env.window_start;
	dwfl = dwfl_begin(&files);
	if (!unw_backtrace || dwfl_linux_proc_report(dwfl, getpid()) ||
	    dwfl_report_end(dwfl, NULL, NULL) ||
	    !dwfl_attach_state(dwfl, NULL, getpid(), &threads, NULL))
		errx(1, "cannot set the unwinders up");
	eviction = allocate(EVICTION_SIZE);
	for (i = 0; i < MAX_FRAMES - 1; i++)
		chain[2 * i] = (u64)&chain[2 * i + 2];
}

static noinline u32 unwind(enum unwinder unwinder, u32 depth)
{
	struct sfu_trace trace = { stack.frames, MAX_FRAMES };
	const u64 *fp = chain;

	asm volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
		     : "=&r"(pc), "=m"(process.env.registers[SFU_X86_RSP]),
		       "=m"(process.env.registers[SFU_X86_RBP]));
	stack.count = 0;
	if (unwinder == CORE) {
		sfu_walk(&process.env, pc, &trace);
		return trace.end == SFU_END_ROOT ? trace.nr_frames : 0;
	}
	if (unwinder == LIBUNWIND)
		stack.count = unw_backtrace((void **)stack.frames, MAX_FRAMES);
	else if (unwinder == LIBGCC)
		_Unwind_Backtrace(add_libgcc_frame, NULL);
	else if (unwinder == LIBDW)
		dwfl_getthread_frames(dwfl, getpid(), add_libdw_frame, NULL);
	for (; unwinder == FRAME_POINTERS && stack.count < depth;
	     fp = (u64 *)fp[0])
		stack.frames[stack.count++] = fp[1];
	asm volatile("" : : : "memory");
	return stack.count;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

static void measure(enum unwinder unwinder, u32 depth)
{
	u32 count = unwind(unwinder, depth), i;
	double start;

	if (count + 1 < depth || count > depth + 1)
		errx(1, "%s found %u frames, and the core %u", names[unwinder],
		     count, depth);
	totals[unwinder].frames += depth;
	start = now();
	for (i = 0; i < WARM_ROUNDS; i++)
		unwind(unwinder, depth);
	totals[unwinder].warm += (now() - start) / WARM_ROUNDS;
	for (i = 0; i < EVICTION_SIZE; i += 64)
		eviction[i]++;
	now();
	start = now();
	unwind(unwinder, depth);
	totals[unwinder].cold += now() - start;
}

static void count_touches(struct touches *total)
{
	touches_start(__builtin_frame_address(0));
	unwind(CORE, 0);
	touches_stop(total);
}

static void count(u32 depth)
{
	totals[CORE].frames += depth;
	use_empty_rule_cache(&process.env);
	count_touches(&uncached);
	count_touches(&cached);
}

static noinline void measure_all(void)
{
	int unwinder;
	u32 depth;

	if (!spots++)
		prepare();
	/* measure() adds a frame. A library that came later has no table here. */
	depth = unwind(CORE, 0);
	if (depth && COUNTS)
		count(depth);
	for (unwinder = 0; depth && !COUNTS && unwinder < NR_UNWINDERS;
	     unwinder++)
		measure(unwinder, depth);
}

void *malloc(size_t size)
{
	if (is_measuring_thread && spots < MAX_SPOTS && !(++calls % every)) {
		is_measuring_thread = false;
		measure_all();
		is_measuring_thread = true;
	}
	return __libc_malloc(size);
}

static __attribute__((constructor)) void begin(void)
{
	every = atoi(getenv("RIVALS_EVERY"));
	is_measuring_thread = true;
}

static void report_touches(const char *name, const struct touches *total)
{
	double frames = totals[CORE].frames;

	fprintf(stderr, "figure %s %.2f %.2f %.2f\n", name,
		total->lines / frames, total->stack_lines / frames,
		total->pages / frames);
}

static __attribute__((destructor)) void report(void)
{
	int i;

	if (COUNTS) {
		report_touches("cached", &cached);
		report_touches("uncached", &uncached);
		return;
	}
	for (i = 0; i < NR_UNWINDERS; i++)
		fprintf(stderr, "figure %s %.2f %.2f\n", names[i],
			totals[i].warm / totals[i].frames,
			totals[i].cold / totals[i].frames);
}
