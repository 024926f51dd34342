// SPDX-License-Identifier: GPL-2.0-only
/* An ordinary program, which the tests link and strip in every way. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "marks.h"

#ifndef FAR
#define FAR
#endif

static int numbers[] = { 5, 3, 4, 1 };

static FAR KEEP int compare(const void *a, const void *b)
{
	char text[16];

	USE(text);
	strncpy(text, "12", *(const int *)a);
	return *(const int *)a - *(const int *)b;
}

static void on_signal(int number)
{
	USE(compare(numbers, numbers));
}

static KEEP void work(void)
{
	/* Taking its address as well moves its stub to .plt.got. */
	USE(abs);
	USE(atoi);
	USE(atoi("1"));
	qsort(numbers, 4, sizeof(*numbers), compare);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	USE(0);
}

int main(void)
{
	STEPPED(work());
	return numbers[0] != 1;
}
