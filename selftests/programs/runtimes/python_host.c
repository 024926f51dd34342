// SPDX-License-Identifier: GPL-2.0-only
/* python_host LIBRARY ARGUMENT...: the same as python3, but from libpython. */
#include <dlfcn.h>
#include <err.h>

int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	int (*run)(int count, char **arguments);

	if (!library)
		errx(1, "%s", dlerror());
	run = dlsym(library, "Py_BytesMain");
	return run(argc - 1, argv + 1);
}
