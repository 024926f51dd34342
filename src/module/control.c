// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <linux/miscdevice.h>
#include <linux/uaccess.h>

#include "control.h"
#include "request.h"
#include "space.h"
#include "stats.h"
#include "wait.h"

union argument {
	u32 number;
	u64 id;
	struct sfu_status status;
	struct sfu_file_info info;
	struct sfu_load load;
	struct sfu_request request;
	struct sfu_answer answer;
};

static int get_status(struct sfu_status *status)
{
	int count;

	if (status->reserved)
		return -EINVAL;
	count = sfu_stats_copy(u64_to_user_ptr(status->counters),
			       status->nr_counters);
	if (count < 0)
		return count;
	status->nr_counters = count;
	status->abi_version = SFU_ABI_VERSION;
	status->flags = (sfu_is_tracking() ? SFU_STATUS_TRACKING : 0) |
			(sfu_daemon_is_attached() ? SFU_STATUS_DAEMON : 0);
	sfu_features_get(status);
	return 0;
}

static long dispatch(struct file *handle, unsigned int command,
		     union argument *argument)
{
	switch (command) {
	case SFU_IOC_STATUS:
		return get_status(&argument->status);
	case SFU_IOC_SYNC:
		return sfu_wait_for_sync(argument->number);
	case SFU_IOC_NEXT_FILE:
		return sfu_file_next_info(&argument->info);
	case SFU_IOC_LOAD:
		return sfu_table_load(&argument->load);
	case SFU_IOC_ATTACH:
		if (!argument->number || argument->number > SFU_ABI_VERSION)
			return -EPROTO;
		return sfu_daemon_attach(handle);
	case SFU_IOC_TAKE:
		return sfu_request_take(handle, &argument->request);
	case SFU_IOC_OPEN:
		return sfu_request_open(handle, argument->id);
	case SFU_IOC_ANSWER:
		return sfu_request_answer(handle, &argument->answer);
	default:
		return -ENOTTY;
	}
}

static long control_ioctl(struct file *handle, unsigned int command,
			  unsigned long address)
{
	void __user *user = (void __user *)address;
	size_t size = _IOC_SIZE(command);
	union argument argument;
	long result;

	if (_IOC_TYPE(command) != SFU_IOCTL_TYPE || size > sizeof(argument))
		return -ENOTTY;
	memset(&argument, 0, sizeof(argument));
	if (_IOC_DIR(command) & _IOC_WRITE &&
	    copy_from_user(&argument, user, size))
		return -EFAULT;
	result = dispatch(handle, command, &argument);
	/* A refused table comes back with the reason. */
	if (_IOC_DIR(command) & _IOC_READ && (!result || result == -EBADMSG) &&
	    copy_to_user(user, &argument, size))
		return -EFAULT;
	return result;
}

static int control_open(struct inode *inode, struct file *handle)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return nonseekable_open(inode, handle);
}

static int control_release(struct inode *inode, struct file *handle)
{
	sfu_daemon_detach(handle);
	return 0;
}

static const struct file_operations control_operations = {
	.owner = THIS_MODULE,
	.open = control_open,
	.release = control_release,
	.poll = sfu_request_poll,
	.unlocked_ioctl = control_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice control_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = SFU_CONTROL_NAME,
	.fops = &control_operations,
	.mode = 0600,
};

int __init sfu_control_init(void)
{
	return misc_register(&control_device);
}

void sfu_control_exit(void)
{
	misc_deregister(&control_device);
}
