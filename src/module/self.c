// SPDX-License-Identifier: GPL-2.0-only
#include <linux/miscdevice.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>

#include "demand.h"
#include "jit.h"
#include "sample.h"
#include "self.h"
#include "stats.h"
#include "track.h"

/* For faults. Each wait for a table has its own, shorter limit. */
#define PATIENCE (10 * HZ)
#define USUAL_DEPTH 128

static int track_caller(void)
{
	const struct sfu_space *space;
	bool tracked;
	int err;

	rcu_read_lock();
	space = sfu_space_find(current->mm);
	tracked = space && test_bit(SFU_SPACE_SELF, &space->flags);
	rcu_read_unlock();
	if (tracked)
		return 0;
	err = sfu_demand_self();
	if (!err)
		sfu_track_errand();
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

/* Callers offer much more room than they need, which would all be zeroed. */
static noinline long walk_from(const struct sfu_backtrace_request *request,
			       struct pt_regs *regs)
{
	u32 wanted = sfu_min((u64)request->max_frames + request->skip,
			     SFU_MAX_BACKTRACE);
	u64 few[USUAL_DEPTH] SFU_UNINITIALISED;
	struct sfu_trace trace = { few, sfu_min(wanted, USUAL_DEPTH) };
	long result;

	sfu_sample_patiently(regs, NULL, &trace, jiffies + PATIENCE);
	if (trace.end != SFU_END_DEPTH || wanted <= USUAL_DEPTH)
		return copy_frames(request, &trace);
	trace.max_frames = wanted;
	trace.frames =
		kvmalloc_array(wanted, sizeof(u64), GFP_KERNEL | __GFP_NOWARN);
	if (!trace.frames)
		return -ENOMEM;
	sfu_sample_patiently(regs, NULL, &trace, jiffies + PATIENCE);
	result = copy_frames(request, &trace);
	kvfree(trace.frames);
	return result;
}

static long backtrace(const struct sfu_backtrace_request *request)
{
	struct pt_regs regs = *task_pt_regs(current);
	int err = 0;

	if (request->reserved || !sfu_can_walk(&regs))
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

static long self_ioctl(struct file *device, unsigned int command,
		       unsigned long address)
{
	union {
		struct sfu_backtrace_request backtrace;
		struct sfu_jit_range range;
		u64 start;
	} argument;

	if (command != SFU_IOC_BACKTRACE && command != SFU_IOC_REGISTER &&
	    command != SFU_IOC_UNREGISTER)
		return -ENOTTY;
	if (copy_from_user(&argument, (void __user *)address,
			   _IOC_SIZE(command)))
		return -EFAULT;
	if (command == SFU_IOC_BACKTRACE)
		return backtrace(&argument.backtrace);
	if (command == SFU_IOC_REGISTER)
		return sfu_jit_register(device, &argument.range);
	return sfu_jit_unregister(argument.start);
}

/* Until then the load may yet fail, whatever references are held. */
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

int __init sfu_self_init(void)
{
	return misc_register(&self_device);
}

void sfu_self_exit(void)
{
	misc_deregister(&self_device);
}
