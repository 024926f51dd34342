// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module for the tests. owns=FUNCTION attaches to that function with
 * IPMODIFY, as a livepatch would, which excludes other such hooks. nmis=N sends
 * N NMIs to CPU 1 before insmod returns.
 */
#include <linux/delay.h>
#include <linux/ftrace.h>
#include <linux/module.h>

static char *owns;
module_param(owns, charp, 0444);
static int nmis;
module_param(nmis, int, 0444);

#ifdef CONFIG_X86
#include <asm/apic.h>
#include <asm/nmi.h>

static int claim_nmi(unsigned int type, struct pt_regs *regs)
{
	return NMI_HANDLED;
}

static int __init send_nmis(void)
{
	int err = register_nmi_handler(NMI_LOCAL, claim_nmi, 0, "sfu_test");

	while (!err && nmis--) {
		preempt_disable();
		apic->send_IPI_mask(cpumask_of(1), NMI_VECTOR);
		preempt_enable();
		msleep(20);
	}
	if (!err)
		unregister_nmi_handler(NMI_LOCAL, "sfu_test");
	return err;
}
#else
#define send_nmis() (-EOPNOTSUPP)
#endif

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
		return send_nmis();
	return ftrace_set_filter(&ops, owns, strlen(owns), 1) ?:
		       register_ftrace_function(&ops);
}

static void __exit sfu_test_exit(void)
{
	if (!owns)
		return;
	unregister_ftrace_function(&ops);
#ifdef SFU_HAVE_FTRACE_FREE_FILTER
	ftrace_free_filter(&ops);
#endif
}

module_init(sfu_test_init);
module_exit(sfu_test_exit);
MODULE_DESCRIPTION("NMIs and a stand-in livepatch, for sframe_unwind's tests");
MODULE_LICENSE("GPL");
