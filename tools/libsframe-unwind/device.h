/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The library's internal interface to the module's per-process device. */
#ifndef _LIBSFRAME_UNWIND_DEVICE_H
#define _LIBSFRAME_UNWIND_DEVICE_H

#include <errno.h>

#include <uapi/sframe_unwind.h>

/* Returns 0 if @error is 0. Otherwise sets errno, and returns -1. */
static inline int fail_with(int error)
{
	if (error)
		errno = error;
	return error ? -1 : 0;
}

int device_register(const struct sfu_jit_range *range);

#endif /* _LIBSFRAME_UNWIND_DEVICE_H */
