// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cache.h>
#include <linux/errno.h>
#include <linux/init.h>

#include "base/workqueue.h"

struct workqueue_struct *sfu_workqueue __ro_after_init;

int __init sfu_workqueue_init(void)
{
	sfu_workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	return sfu_workqueue ? 0 : -ENOMEM;
}

void sfu_workqueue_exit(void)
{
	destroy_workqueue(sfu_workqueue);
}
