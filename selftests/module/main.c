// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module for the tests. owns=FUNCTION attaches to that function with
 * IPMODIFY, as a livepatch would, which excludes other such hooks. Without that
 * parameter, it is the PMU of pmu.c.
 */
#include <linux/ftrace.h>
#include <linux/module.h>

#include "pmu.h"

static char *owns;
module_param(owns, charp, 0444);

static void notrace do_nothing(unsigned long ip, unsigned long parent_ip,
			       struct ftrace_ops *ops, struct ftrace_regs *regs)
{
}

static struct ftrace_ops ops = {
	.func = do_nothing,
	.flags = FTRACE_OPS_FL_IPMODIFY,
};

static int __init sfu_test_init(void)
{
	if (!owns)
		return sfu_test_pmu_init();
	return ftrace_set_filter(&ops, owns, strlen(owns), 1) ?:
		       register_ftrace_function(&ops);
}

static void __exit sfu_test_exit(void)
{
	sfu_test_pmu_exit();
	if (!owns)
		return;
	unregister_ftrace_function(&ops);
#ifdef SFU_HAVE_FTRACE_FREE_FILTER
	ftrace_free_filter(&ops);
#endif
}

module_init(sfu_test_init);
module_exit(sfu_test_exit);
MODULE_DESCRIPTION("A PMU and a stand-in livepatch, for sframe_unwind's tests");
MODULE_LICENSE("GPL");
