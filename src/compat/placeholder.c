// SPDX-License-Identifier: GPL-2.0-only
/* The only file of the module that is compiled for ftrace. */
#include "placeholder.h"

/* They differ, so that the compiler cannot merge them. */
#define PLACEHOLDER(n)                       \
	static int sfu_placeholder_##n(void) \
	{                                    \
		return n;                    \
	}

PLACEHOLDER(0)
PLACEHOLDER(1)
PLACEHOLDER(2)
PLACEHOLDER(3)

int (*const sfu_placeholders[])(void) = { sfu_placeholder_0, sfu_placeholder_1,
					  sfu_placeholder_2,
					  sfu_placeholder_3 };
