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

#if defined(SFU_HAVE_UNWIND_USER) && defined(CONFIG_UNWIND_USER)
#include <linux/sched.h>
#include <linux/unwind_deferred.h>

/*
 * Any context. Has the walk that @work asked for begun already, since the task last
 * entered the kernel? The mask is a long, atomic on later kernels.
 */
static inline bool sfu_unwind_work_has_run(const struct unwind_work *work)
{
	unsigned long mask =
		READ_ONCE(*(unsigned long *)&current->unwind_info.unwind_mask);
	int bit = READ_ONCE(work->bit);

	return bit >= 0 && mask & BIT(bit) && !(mask & UNWIND_PENDING);
}
#else
struct unwind_work;

static inline bool sfu_unwind_work_has_run(const struct unwind_work *work)
{
	return false;
}
#endif

#endif /* _SFU_UNWIND_USER_H */
