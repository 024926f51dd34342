// SPDX-License-Identifier: GPL-2.0-only
/* One BPF program of each type, which takes the user stack in every way. */
#include "same_spot.h"

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(max_entries, 1024);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, SPOT_FRAMES * sizeof(__u64));
} stacks SEC(".maps");

const volatile char without_task;
struct spot_report report;
char licence[] SEC("license") = "GPL";

static __always_inline int take(void *context)
{
	const __u64 user = BPF_F_USER_STACK;

	if (!report.pid || (__u32)bpf_get_current_pid_tgid() != report.pid)
		return 0;
	report.pid = 0;
	report.size = bpf_get_stack(context, report.frames,
				    sizeof(report.frames), user);
	report.skipped_size = bpf_get_stack(context, report.skipped,
					    sizeof(report.skipped),
					    user | SPOT_SKIP);
	if (!without_task)
		report.task_size =
			bpf_get_task_stack(bpf_get_current_task_btf(),
					   report.task, sizeof(report.task),
					   user);
	report.build_id_size = bpf_get_stack(context, report.build_ids,
					     sizeof(report.build_ids),
					     user | BPF_F_USER_BUILD_ID);
	report.id =
		bpf_get_stackid(context, &stacks, user | BPF_F_REUSE_STACKID);
	report.skipped_id = bpf_get_stackid(context, &stacks, user | SPOT_SKIP);
	return 0;
}

#define PROGRAM(name, section)                    \
	SEC(section) int on_##name(void *context) \
	{                                         \
		return take(context);             \
	}

PROGRAM(perf_event, "perf_event")
PROGRAM(tracepoint, "tp/syscalls/sys_enter_getppid")
PROGRAM(raw_tracepoint, "raw_tp/sys_enter")
PROGRAM(kprobe, "kprobe/__task_pid_nr_ns")
PROGRAM(kretprobe, "kretprobe/__task_pid_nr_ns")
PROGRAM(fentry, "fentry/__task_pid_nr_ns")
PROGRAM(uprobe, "uprobe")
PROGRAM(uretprobe, "uretprobe")
