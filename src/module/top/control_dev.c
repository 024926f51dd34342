// SPDX-License-Identifier: GPL-2.0-only
#include <linux/capability.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "base/progress.h"
#include "perf/output.h"
#include "process/names.h"
#include "process/rescan.h"
#include "table/daemon.h"
#include "table/fetch.h"
#include "table/listing.h"
#include "table/pin.h"
#include "table/resident.h"
#include "top/activation.h"
#include "top/control_dev.h"
#include "top/report.h"

union argument {
	u32 number;
	u64 id;
	struct sfu_status status;
	struct sfu_file_info info;
	struct sfu_load load;
	struct sfu_names_request names;
	/* Each of these starts with the structure of version 1. */
	struct sfu_request2 request;
	struct sfu_answer2 answer;
};

/* A process needs its name set before it is sampled, so a new runtime cannot wait. */
static void update_names(unsigned int generation_before)
{
	if (sfu_names_are_on() && sfu_runtimes_generation() != generation_before)
		sfu_rescan_queue_all();
}

static int attach_names(struct file *device)
{
	int err;

	if (!SFU_HAS_RUNTIMES || !sfu_output_is_possible())
		return -EOPNOTSUPP;
	err = sfu_names_attach(device);
	if (!err)
		sfu_rescan_queue_all();
	return err;
}

static int pin_table(struct sfu_load *load)
{
	unsigned int generation = sfu_runtimes_generation();
	int err = sfu_pin_table(load);

	update_names(generation);
	/* While the module is idle, no tick would come to free the binary. */
	sfu_activation_kick();
	return err;
}

static int take_answer(struct file *device, struct sfu_answer2 *answer)
{
	unsigned int generation = sfu_runtimes_generation();
	int err = sfu_fetch_answer(device, answer);

	update_names(generation);
	return err;
}

static int attach_daemon(struct file *device, u32 abi_version)
{
	int err;

	if (!abi_version || abi_version > SFU_ABI_VERSION)
		return -EPROTO;
	err = sfu_daemon_attach(device);
	if (err)
		return err;
	/* Running processes may lack tables that sframed can now make. */
	sfu_fetch_forget_failures();
	sfu_rescan_queue_all();
	sfu_progress_wake();
	return 0;
}

static int take_request(struct file *device, struct sfu_request2 *request,
			bool may_repeat)
{
	bool ask_again = false;
	int err = sfu_daemon_take(device, request, may_repeat, &ask_again);

	if (ask_again)
		sfu_rescan_queue_all();
	return err;
}

static long dispatch(struct file *device, unsigned int command,
		     union argument *argument)
{
	switch (command) {
	case SFU_IOC_STATUS:
		return sfu_report_status(&argument->status);
	case SFU_IOC_SYNC:
		return sfu_activation_sync(argument->number);
	case SFU_IOC_NEXT_FILE:
		return sfu_list_next_binary(&argument->info);
	case SFU_IOC_LOAD:
		return pin_table(&argument->load);
	case SFU_IOC_ATTACH:
		return attach_daemon(device, argument->number);
	case SFU_IOC_TAKE:
	case SFU_IOC_TAKE2:
		return take_request(device, &argument->request,
				    command == SFU_IOC_TAKE2);
	case SFU_IOC_OPEN:
		return sfu_daemon_open(device, argument->id);
	case SFU_IOC_ANSWER:
	case SFU_IOC_ANSWER2:
		return take_answer(device, &argument->answer);
	case SFU_IOC_ATTACH_NAMES:
		return attach_names(device);
	case SFU_IOC_TAKE_NAMES:
		return sfu_names_take(device, &argument->names);
	default:
		return -ENOTTY;
	}
}

static long control_ioctl(struct file *device, unsigned int command,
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
	result = dispatch(device, command, &argument);
	/* A refused table comes back with the reason. */
	if (_IOC_DIR(command) & _IOC_READ && (!result || result == -EBADMSG) &&
	    copy_to_user(user, &argument, size))
		return -EFAULT;
	return result;
}

static int control_open(struct inode *inode, struct file *device)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return nonseekable_open(inode, device);
}

static int control_release(struct inode *inode, struct file *device)
{
	sfu_daemon_detach(device);
	if (sfu_names_detach(device))
		sfu_rescan_queue_all();
	return 0;
}

static const struct file_operations control_operations = {
	.owner = THIS_MODULE,
	.open = control_open,
	.release = control_release,
	.poll = sfu_daemon_poll,
	.unlocked_ioctl = control_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice control_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = SFU_CONTROL_NAME,
	.fops = &control_operations,
	.mode = 0600,
};

int __init sfu_control_dev_init(void)
{
	return misc_register(&control_device);
}

void sfu_control_dev_exit(void)
{
	misc_deregister(&control_device);
}
