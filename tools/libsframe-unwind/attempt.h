/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The converter's allocations do not fail, and a library must not exit. */
#ifndef _LIBSFRAME_UNWIND_ATTEMPT_H
#define _LIBSFRAME_UNWIND_ATTEMPT_H

/* Returns what @work does, or ENOMEM if it was left for want of memory. */
int attempt(int (*work)(void *context), void *context);

#endif /* _LIBSFRAME_UNWIND_ATTEMPT_H */
