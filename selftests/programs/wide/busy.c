// SPDX-License-Identifier: GPL-2.0-only
/*
 * busy plain | ffi | blas LIBRARY: works for ever in its own code or in one of Debian's
 * libraries. With CUT_SHORT, the code is the same but its CFI ends the stack early.
 */
#include <dlfcn.h>
#include <err.h>
#include <ffi.h>
#include <string.h>

#include "../marks.h"

#define SIDE 160

static KEEP void count(void)
{
	int i;

	for (i = 0; i < 200; i++)
		USE(i);
}

static KEEP void plain(void)
{
#if defined(CUT_SHORT) && defined(__x86_64__)
	asm volatile(".cfi_undefined rip");
#elif defined(CUT_SHORT)
	asm volatile(".cfi_undefined x30");
#endif
	for (;;)
		count();
}

static KEEP void blas(const char *path)
{
	static double a[SIDE * SIDE], b[SIDE * SIDE], product[SIDE * SIDE];
	void *library = dlopen(path, RTLD_NOW);
	void (*gemm)(const char *how_a, const char *how_b, ...);
	const double one = 1;
	const int n = SIDE;

	if (!library)
		errx(1, "%s", dlerror());
	gemm = dlsym(library, "dgemm_");
	for (;;)
		gemm("N", "T", &n, &n, &n, &one, a, &n, b, &n, &one, product,
		     &n);
}

static void in_closure(ffi_cif *signature, void *result, void **arguments,
		       void *context)
{
	count();
	USE(0);
}

static KEEP void ffi(void)
{
	void *code;
	ffi_closure *closure = ffi_closure_alloc(sizeof(*closure), &code);
	ffi_cif signature;

	if (ffi_prep_cif(&signature, FFI_DEFAULT_ABI, 0, &ffi_type_void, NULL) ||
	    ffi_prep_closure_loc(closure, &signature, in_closure, NULL, code))
		errx(1, "cannot make a closure");
	for (;;)
		ffi_call(&signature, code, NULL, NULL);
}

int main(int argc, char **argv)
{
	if (!strcmp(argv[1], "plain"))
		plain();
	else if (!strcmp(argv[1], "blas"))
		blas(argv[2]);
	else if (!strcmp(argv[1], "ffi"))
		ffi();
	errx(2, "no such case");
}
