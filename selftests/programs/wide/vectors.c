// SPDX-License-Identifier: GPL-2.0-only
/* Frames that hold SVE vectors, of as many bytes as the second argument says. */
#include <arm_sve.h>
#include <err.h>
#include <string.h>

#include "hot.h"

static float numbers[256];

/* The vector has to survive the call, so it is kept in the frame. */
static KEEP void across_call(float *data)
{
	svfloat32_t kept = svld1(svptrue_b32(), data);

	spin();
	svst1(svptrue_b32(), data, svadd_x(svptrue_b32(), kept, kept));
}

static KEEP void leaf(float *data)
{
	volatile svfloat32_t kept = svld1(svptrue_b32(), data);
	int i;

	for (i = 0; i < spins / 50 + 1; i++)
		kept = svadd_x(svptrue_b32(), kept, kept);
}

static KEEP void work(const char *name)
{
	if (strcmp(name, "leaf"))
		across_call(numbers);
	else
		while (stays_hot())
			leaf(numbers);
	USE(0);
}

int main(int argc, char **argv)
{
	if (argc != 3 || prctl(PR_SVE_SET_VL, atoi(argv[2])) != atoi(argv[2]))
		errx(2,
		     "usage: vectors call|leaf LENGTH, with a length that works here");
	choose_duration();
	STEPPED(work(argv[1]));
	return 0;
}
