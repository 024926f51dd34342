// SPDX-License-Identifier: GPL-2.0-only
/* Calls whose caller is not just above them on the same stack. */
#include <err.h>
#include <ffi.h>
#include <string.h>
#include <unistd.h>

#include "hot.h"

#define SEGMENT_SIZE (64 << 10)

typedef void switch_fn(void (*function)(void), void *top);

extern switch_fn switch_by_fp, enter_fiber, *const switches_by_register[];

/* Each lies above the one before, and far below the thread's own stack. */
static char segments[12][SEGMENT_SIZE] __attribute__((aligned(16)));
static void *stale_address;

/* Saves every callee-saved register, and fills it with rubbish. */
static KEEP void reuse_registers(void)
{
#ifdef __x86_64__
	asm volatile(".irp reg, rbx, r12, r13, r14, r15\n mov $1, %%\\reg\n .endr"
		     :
		     :
		     : "rbx", "r12", "r13", "r14", "r15");
#else
	asm volatile(".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n"
		     "mov x\\n, #1\n .endr"
		     :
		     :
		     : "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
		       "x27", "x28");
#endif
	spin();
	USE(0);
}

static KEEP void climb(void)
{
	switch_by_fp(reuse_registers, segments[2]);
	USE(0);
}

/* Goes through every register in turn, each time to a higher segment. */
static KEEP void next_register(void)
{
	static int taken;
	switch_fn *next = switches_by_register[taken++];

	if (next)
		next(next_register, segments[taken]);
	else
		reuse_registers();
	USE(0);
}

static KEEP void fiber(void)
{
	spin();
	_exit(0);
}

static KEEP void note_return_address(void)
{
	stale_address = __builtin_return_address(0);
}

static KEEP void once_called(void)
{
	note_return_address();
	USE(0);
}

/* Above the fiber's stack lie addresses of code, as in memory that is reused. */
static KEEP void start_fiber(bool after_call)
{
	void **above = (void **)segments[1];
	size_t i;

	once_called();
	for (i = 0; i < SEGMENT_SIZE / sizeof(*above); i++)
		above[i] = after_call ? stale_address : (char *)fiber + 4;
	enter_fiber(fiber, above);
}

static KEEP void closure_body(ffi_cif *cif, void *result, void **arguments,
			      void *lingers)
{
	if (lingers)
		spin();
	*(ffi_arg *)result = 0;
}

static ffi_cif cif;
static void (*closure_code)(void);

static void make_closure(bool lingers)
{
	ffi_closure *closure =
		ffi_closure_alloc(sizeof(*closure), (void **)&closure_code);

	if (!closure ||
	    ffi_prep_cif(&cif, FFI_DEFAULT_ABI, 0, &ffi_type_sint, NULL) ||
	    ffi_prep_closure_loc(closure, &cif, closure_body,
				 lingers ? &cif : NULL, closure_code))
		errx(1, "cannot make a closure");
}

static KEEP void call_closure(void)
{
	ffi_arg result;

	ffi_call(&cif, closure_code, &result, NULL);
	USE(0);
}

static KEEP void work(const char *name)
{
	int i;

	if (!strcmp(name, "above"))
		switch_by_fp(climb, segments[1]);
	else if (!strcmp(name, "registers"))
		next_register();
	else if (!strncmp(name, "fiber", 5))
		start_fiber(!strcmp(name, "fiber_after_call"));
	else if (!strcmp(name, "closure"))
		call_closure();
	else if (!strcmp(name, "glue"))
		while (stays_hot())
			for (i = 0; i < spins / 100 + 1; i++)
				call_closure();
	else
		errx(2, "no such case");
	USE(0);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	make_closure(!strcmp(name, "closure"));
	choose_duration();
	STEPPED(work(name));
	return 0;
}
