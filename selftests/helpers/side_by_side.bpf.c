// SPDX-License-Identifier: GPL-2.0-only
/*
 * For each sample, asks the kernel for the user stack, which the module supplies.
 * Then follows the frame pointers as the stock perf_callchain_user() would have.
 */
#include "side_by_side.h"

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

#ifdef FOR_arm64
#define IS_ARM64 1
#define PC pc
#define SP sp
#define FP regs[29]
#define G regs[28]
/* The kernel takes the signature off a return address. */
#define ADDRESS_MASK ((1ull << 48) - 1)
#else
#define IS_ARM64 0
#define PC rip
#define SP rsp
#define FP rbp
#define G r14
#define ADDRESS_MASK (~0ull)
#endif

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 8 << 20);
} pairs SEC(".maps");

char licence[] SEC("license") = "GPL";

struct walk {
	struct stack_pair *pair;
	__u64 fp;
};

/* Returns 1 to end the walk. */
static long step(__u64 index, struct walk *walk)
{
	struct stock_frame *frame;
	__u64 record[2], fp = walk->fp;

	if (index >= PAIR_FRAMES - 1 || (IS_ARM64 && fp & 7) ||
	    bpf_probe_read_user(record, sizeof(record), (void *)fp))
		return 1;
	frame = &walk->pair->stock[index + 1];
	frame->address = record[1] & ADDRESS_MASK;
	frame->record = fp;
	bpf_probe_read_user(frame->code, PAIR_CODE_SIZE,
			    (void *)frame->address - PAIR_CODE_SIZE);
	walk->pair->nr_stock++;
	walk->fp = record[0];
	/* Only arm64 insists that the records go up the stack. */
	return IS_ARM64 && record[0] <= fp;
}

/* The offsets come from the debug information of a Go program. */
static void read_go_state(struct go_state *go, void *g)
{
	bpf_probe_read_user(&go->stack_low, 2 * sizeof(__u64), g);
	bpf_probe_read_user(&go->m, sizeof(go->m), g + GO_G_M);
	if (bpf_probe_read_user(&go->curg, sizeof(go->curg),
				(void *)go->m + GO_M_CURG))
		go->m = 0;
}

SEC("perf_event") int on_sample(struct bpf_perf_event_data *context)
{
	struct stack_pair *pair = bpf_ringbuf_reserve(&pairs, sizeof(*pair), 0);
	struct walk walk = { pair, context->regs.FP };
	long size;

	if (!pair)
		return 0;
	size = bpf_get_stack(context, pair->ours, sizeof(pair->ours),
			     BPF_F_USER_STACK);
	pair->nr_ours = size < 0 ? 0 : (__u64)size / sizeof(*pair->ours);
	pair->time = bpf_ktime_get_ns();
	pair->pid = bpf_get_current_pid_tgid() >> 32;
	pair->sp = context->regs.SP;
#ifdef FOR_arm64
	pair->link = context->regs.regs[30];
#endif
	read_go_state(&pair->go, (void *)context->regs.G);
	pair->stock[0] = (struct stock_frame){ context->regs.PC };
	pair->nr_stock = 1;
	walk.pair = pair;
	bpf_loop(PAIR_FRAMES - 1, step, &walk, 0);
	bpf_ringbuf_submit(pair, BPF_RB_NO_WAKEUP);
	return 0;
}
