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

static long backtrace(const struct sfu_backtrace_request *request)
{
	u64 wanted = (u64)request->max_frames + request->skip;
	struct sfu_trace trace = { .max_frames =
					   sfu_min(wanted, SFU_MAX_BACKTRACE) };
	struct pt_regs regs = *task_pt_regs(current);
	long result = 0;

	if (request->reserved || !sfu_can_walk(&regs))
		return -EINVAL;
	if (request->context)
		result = sfu_regs_from_signal(&regs, u64_to_user_ptr(
							     request->context));
	result = result ?: track_caller();
	if (result || !request->max_frames)
		return result;
	trace.frames = kvmalloc_array(trace.max_frames, sizeof(u64), GFP_KERNEL);
	if (!trace.frames)
		return -ENOMEM;
	sfu_sample_patiently(&regs, NULL, &trace, jiffies + PATIENCE);
	sfu_count(backtraces);
	if (trace.nr_frames > request->skip) {
		result = trace.nr_frames - request->skip;
		if (copy_to_user(u64_to_user_ptr(request->frames),
				 trace.frames + request->skip,
				 result * sizeof(u64)))
			result = -EFAULT;
	}
	kvfree(trace.frames);
	return result;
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
