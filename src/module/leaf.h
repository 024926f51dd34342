/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * On arm64 "perf record -g" also samples lr, to put back the caller that a walk
 * by frame pointers loses in a leaf. It inserts lr - 1 unless the chain's next
 * frame is just that, and so would double a caller that is there already. For
 * such events we give that one frame as perf itself would. Any context.
 */
#ifndef _SFU_LEAF_H
#define _SFU_LEAF_H

#include <linux/perf_event.h>

#include <sfu/arch.h>

#include "module.h"

static inline bool sfu_perf_adds_leaf_caller(const struct perf_event *event)
{
	const u64 types = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;

	return IS_ENABLED(CONFIG_ARM64) &&
	       (event->attr.sample_type & (types | PERF_SAMPLE_STACK_USER)) ==
		       types &&
	       event->attr.sample_regs_user & BIT_ULL(SFU_ARM64_LR);
}

static inline void sfu_mark_leaf_caller(u64 *frames, u32 count,
					const struct pt_regs *regs)
{
	if (count > 1 &&
	    frames[1] == sfu_strip_signature(sfu_regs_get(regs, SFU_ARM64_LR),
					     sfu_user_address_end() - 1))
		frames[1]--;
}

#endif /* _SFU_LEAF_H */
