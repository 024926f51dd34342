// SPDX-License-Identifier: GPL-2.0-only
/* C code that named.py calls through ctypes, which releases the GIL meanwhile. */
#include "../marks.h"

int c_inner(int (*callback)(void));
int c_outer(int (*callback)(void));
long c_spin(long count);

KEEP int c_inner(int (*callback)(void))
{
	return callback() + 1;
}

KEEP int c_outer(int (*callback)(void))
{
	return c_inner(callback) * 3;
}

KEEP long c_spin(long count)
{
	while (count--)
		asm volatile("");
	return count;
}
