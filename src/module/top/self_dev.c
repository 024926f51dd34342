// SPDX-License-Identifier: GPL-2.0-only
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "process/jit.h"
#include "process/rescan.h"
#include "table/trace.h"
#include "top/activation.h"
#include "top/report.h"
#include "top/self_dev.h"
#include "unwind/unwind.h"

/* Bounds the page faults. Waiting for tables has a shorter limit of its own. */
#define MAX_WALK_TIME (10 * HZ)
#define USUAL_DEPTH 128

static int track_caller(void)
{
	const struct sfu_process *process;
	bool tracked;
	int err;

	rcu_read_lock();
	process = sfu_process_find(current->mm);
	tracked = process && test_bit(SFU_PROCESS_SELF, &process->flags);
	rcu_read_unlock();
	if (tracked)
		return 0;
	err = sfu_activation_track_self();
	if (!err)
		sfu_rescan_current();
	return err;
}

static long copy_frames(const struct sfu_backtrace_request *request,
			const struct sfu_trace *trace)
{
	u32 count = trace->nr_frames - min(trace->nr_frames, request->skip);

	if (count &&
	    copy_to_user(u64_to_user_ptr(request->frames),
			 trace->frames + request->skip, count * sizeof(u64)))
		return -EFAULT;
	return count;
}

/* Try a buffer on the stack first: callers ask for far more frames than exist. */
static noinline long walk_from(const struct sfu_backtrace_request *request,
			       struct pt_regs *regs)
{
	u32 wanted = sfu_min((u64)request->max_frames + request->skip,
			     SFU_MAX_BACKTRACE);
	u64 few[USUAL_DEPTH] SFU_UNINITIALISED;
	struct sfu_trace trace = { few, sfu_min(wanted, USUAL_DEPTH) };
	long result;

	sfu_unwind_faultable(regs, NULL, &trace, jiffies + MAX_WALK_TIME, true);
	if (trace.end != SFU_END_DEPTH || wanted <= USUAL_DEPTH)
		return copy_frames(request, &trace);
	trace.max_frames = wanted;
	trace.frames =
		kvmalloc_array(wanted, sizeof(u64), GFP_KERNEL | __GFP_NOWARN);
	if (!trace.frames)
		return -ENOMEM;
	sfu_unwind_faultable(regs, NULL, &trace, jiffies + MAX_WALK_TIME, true);
	result = copy_frames(request, &trace);
	kvfree(trace.frames);
	return result;
}

static long backtrace(const struct sfu_backtrace_request *request)
{
	struct pt_regs regs = *task_pt_regs(current);
	int err = 0;

	if (request->reserved || !sfu_can_unwind())
		return -EINVAL;
	if (request->context)
		err = sfu_regs_from_signal(&regs,
					   u64_to_user_ptr(request->context));
	err = err ?: track_caller();
	if (err || !request->max_frames)
		return err;
	sfu_count(backtraces);
	return walk_from(request, &regs);
}

/* Only root can read tracefs, which has the same. */
static long describe_tracepoint(struct sfu_trace_info __user *to)
{
	struct sfu_trace_info info = { .flags = sfu_report_flags() };
	int err = sfu_trace_describe(&info);

	return err ?: copy_to_user(to, &info, sizeof(info)) ? -EFAULT : 0;
}

static long self_ioctl(struct file *device, unsigned int command,
		       unsigned long address)
{
	union {
		struct sfu_backtrace_request backtrace;
		struct sfu_jit_range range;
		struct sfu_jit_query query;
		u64 start;
	} argument;
	void __user *user = (void __user *)address;

	if (command == SFU_IOC_TRACE_INFO)
		return describe_tracepoint(user);
	if (command != SFU_IOC_BACKTRACE && command != SFU_IOC_REGISTER &&
	    command != SFU_IOC_UNREGISTER && command != SFU_IOC_QUERY)
		return -ENOTTY;
	if (copy_from_user(&argument, user, _IOC_SIZE(command)))
		return -EFAULT;
	if (command == SFU_IOC_BACKTRACE)
		return backtrace(&argument.backtrace);
	if (command == SFU_IOC_REGISTER)
		return sfu_jit_register(device, &argument.range);
	if (command == SFU_IOC_UNREGISTER)
		return sfu_jit_unregister(argument.start);
	return sfu_jit_query(&argument.query) ?:
		       copy_to_user(user, &argument, sizeof(argument.query)) ?
		       -EFAULT :
		       0;
}

/* A module whose init fails is freed even if this device is open. */
static int self_open(struct inode *inode, struct file *device)
{
	if (READ_ONCE(THIS_MODULE->state) != MODULE_STATE_LIVE)
		return -ENODEV;
	return nonseekable_open(inode, device);
}

static const struct file_operations self_operations = {
	.owner = THIS_MODULE,
	.open = self_open,
	.mmap = sfu_jit_mmap,
	.unlocked_ioctl = self_ioctl,
};

static struct miscdevice self_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = SFU_SELF_NAME,
	.fops = &self_operations,
	.mode = 0666,
};

int __init sfu_self_dev_init(void)
{
	return misc_register(&self_device);
}

void sfu_self_dev_exit(void)
{
	misc_deregister(&self_device);
}
