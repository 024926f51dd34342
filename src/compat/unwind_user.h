/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's deferred unwinder came with 6.17. Elsewhere this is never used. */
#ifndef _SFU_UNWIND_USER_H
#define _SFU_UNWIND_USER_H

#ifdef SFU_HAVE_UNWIND_USER
#include <linux/unwind_user_types.h>
#else
struct unwind_stacktrace {
	unsigned int nr;
	unsigned long *entries;
};
#endif

#endif /* _SFU_UNWIND_USER_H */
