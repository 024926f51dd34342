// SPDX-License-Identifier: GPL-2.0-only
/* An ordinary C program that never ends, and is large enough to be packed. */
#include "../marks.h"

static int numbers[4096];
static const char padding[1 << 16] __attribute__((used)) = "padding";

static KEEP int compare(const void *a, const void *b)
{
	int left = *(const int *)a, i;

	for (i = 0; i < 200; i++)
		USE(left);
	return left - *(const int *)b;
}

static KEEP void sort(void)
{
	int i;

	for (i = 0; i < 4096; i++)
		numbers[i] = i * 2654435761u >> 12;
	qsort(numbers, 4096, sizeof(*numbers), compare);
	USE(numbers);
}

int main(void)
{
	for (;;)
		sort();
}
