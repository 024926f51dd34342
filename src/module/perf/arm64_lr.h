/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * On arm64, a walk by frame pointers misses the caller of a leaf function. So
 * "perf record -g" also samples the link register, and perf inserts lr - 1 into
 * the callchain unless the second frame has exactly that value. Our walk finds
 * that caller, as lr, and perf would show it twice. For such events we therefore
 * report that one frame as lr - 1. Any context.
 */
#ifndef _SFU_PERF_ARM64_LR_H
#define _SFU_PERF_ARM64_LR_H

#include <linux/perf_event.h>

#include <sfu/arch.h>

#include "compat/compat.h"

static inline bool sfu_perf_inserts_lr(const struct perf_event *event)
{
	const u64 types = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;

	return IS_ENABLED(CONFIG_ARM64) &&
	       (event->attr.sample_type & (types | PERF_SAMPLE_STACK_USER)) ==
		       types &&
	       event->attr.sample_regs_user & BIT_ULL(SFU_ARM64_LR);
}

static inline u64 sfu_plain_lr(const struct pt_regs *regs)
{
	return sfu_strip_signature(sfu_regs_get(regs, SFU_ARM64_LR),
				   sfu_user_address_end() - 1);
}

static inline void sfu_match_perf_lr(u64 *frames, u32 count,
				     const struct pt_regs *regs)
{
	if (count > 1 && frames[1] == sfu_plain_lr(regs))
		frames[1]--;
}

/*
 * perf takes a signed lr for an address, so the signature is removed. In Java, lr may
 * point into code that has had other methods, and perf would show the first one's name.
 * So there lr is made to match. The changed registers are in @copy.
 */
static inline void sfu_correct_lr(const struct perf_event *event,
				  struct perf_sample_data *data,
				  const u64 *frames, u32 count, bool is_java,
				  struct pt_regs *copy)
{
	const u64 perfs_own = BIT_ULL(SFU_ARM64_LR) | BIT_ULL(SFU_ARM64_VG);
	const struct pt_regs *regs = data->regs_user.regs;
	u64 lr = sfu_plain_lr(regs);

	if (is_java)
		lr = count > 1 ? frames[1] + 1 : 0;
	if (lr == sfu_regs_get(regs, SFU_ARM64_LR) ||
	    event->attr.sample_regs_user & ~perfs_own)
		return;
	*copy = *regs;
	sfu_regs_set_lr(copy, lr);
	data->regs_user.regs = copy;
}

#endif /* _SFU_PERF_ARM64_LR_H */
