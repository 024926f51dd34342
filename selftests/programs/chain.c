// SPDX-License-Identifier: GPL-2.0-only
/* main > outer > middle > leaf > getppid, reached in the way that argv[1] says. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "marks.h"

#ifndef MIDDLE_SIZE
#define MIDDLE_SIZE 1000
#endif

static int sleeps, spins;

static KEEP void leaf(void)
{
	char buffer[24];

	USE(buffer);
	if (sleeps)
		usleep(20000);
	do
		traced_call();
	while (spins);
	USE(buffer);
}

static KEEP void middle(void)
{
	char buffer[MIDDLE_SIZE];

	USE(buffer);
	leaf();
	USE(buffer);
}

static KEEP void outer(int depth)
{
	if (depth)
		outer(depth - 1);
	else
		middle();
	USE(0);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";
	int (*entry)(void (*callback)(void));

	if (!strcmp(how, "dlopen")) {
		entry = dlsym(dlopen(argv[2], RTLD_NOW), "plugin_entry");
		USE(entry(middle));
		/* With one more argument, stay until the input ends. */
		return argc > 3 && getchar() != EOF;
	}
	if (!strcmp(how, "exec"))
		return execl(argv[0], argv[0], NULL);
	if (!strcmp(how, "fork") && fork())
		return wait(NULL) < 0;
	/* Once for each byte of input. */
	if (!strcmp(how, "input")) {
		while (getchar() != EOF)
			outer(0);
		return 0;
	}
	sleeps = !strcmp(how, "sleep");
	spins = !strcmp(how, "spin");
	outer(spins || !strcmp(how, "deep") ? atoi(argv[2]) : 0);
	return 0;
}
