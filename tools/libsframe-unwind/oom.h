/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Out-of-memory handling. The code shared with the tools assumes that
 * allocation never fails, but a library must return an error and not exit.
 */
#ifndef _LIBSFRAME_UNWIND_OOM_H
#define _LIBSFRAME_UNWIND_OOM_H

/* Returns what @work does, or ENOMEM if an allocation inside it failed. */
int catch_oom(int (*work)(void *context), void *context);

#endif /* _LIBSFRAME_UNWIND_OOM_H */
