/* SPDX-License-Identifier: GPL-2.0-only */
/* What the BPF program of side_by_side reports for each sample. */
#ifndef _HELPERS_SIDE_BY_SIDE_H
#define _HELPERS_SIDE_BY_SIDE_H

#include <linux/types.h>

#define PAIR_FRAMES 127 /* the default of kernel.perf_event_max_stack */
#define PAIR_CODE_SIZE 8

struct stock_frame {
	__u64 address;
	__u64 record; /* where the frame pointer pointed; 0 for the first frame */
	__u8 code[PAIR_CODE_SIZE]; /* what lies before @address; 0 if unreadable */
};

/* What Go's g register leads to. It means nothing unless the sample is in Go. */
struct go_state {
	__u64 stack_low, stack_high; /* of the g */
	__u64 m, curg; /* its thread, and the thread's goroutine */
};

/* Two walks of one stack at one moment. */
struct stack_pair {
	__u64 time, sp;
	__u64 link; /* x30, on arm64 */
	struct go_state go;
	__u32 pid, nr_ours, nr_stock;
	__u64 ours[PAIR_FRAMES];
	struct stock_frame stock[PAIR_FRAMES];
};

#endif /* _HELPERS_SIDE_BY_SIDE_H */
