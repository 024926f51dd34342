/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF programs of same_spot report. */
#ifndef _HELPERS_SAME_SPOT_H
#define _HELPERS_SAME_SPOT_H

#include <linux/bpf.h>

#define SPOT_FRAMES 32
#define SPOT_SKIP 2

struct spot_report {
	__u32 pid; /* to report on; cleared by the first hit */
	__s32 size, skipped_size, task_size, build_id_size, id, skipped_id;
	__u64 frames[SPOT_FRAMES], skipped[SPOT_FRAMES], task[SPOT_FRAMES];
	struct bpf_stack_build_id build_ids[SPOT_FRAMES];
};

#endif /* _HELPERS_SAME_SPOT_H */
