// SPDX-License-Identifier: GPL-2.0-only
#include "hook.h"
#include "symbols.h"

static int prepare(struct sfu_hook *hook)
{
	unsigned long address = sfu_symbol_address(hook->function);
	int err = -ENOENT;

	/*
	 * Without FTRACE_OPS_FL_RECURSION, since there are too few recursion
	 * bits for a stack taken inside a kprobe. No handler calls traced code
	 * that leads back to its own function.
	 */
	hook->ops.func = hook->handler;
	hook->ops.flags = SFU_HOOK_FLAGS | FTRACE_OPS_FL_PERMANENT |
			  (hook->redirects ? FTRACE_OPS_FL_IPMODIFY : 0);
	if (address)
		err = ftrace_set_filter_ip(&hook->ops, address, 0, 0);
	if (err == -ENOMEM)
		pr_err("cannot hook %s: out of memory\n", hook->function);
	else if (err)
		pr_err("cannot hook %s: this kernel %s\n", hook->function,
		       address ? "does not let it be traced" : "lacks it");
	hook->prepared = !err;
	return err;
}

int sfu_hooks_prepare(struct sfu_hook *hooks, int count)
{
	int i, err = 0;

	for (i = 0; i < count && !err; i++)
		err = prepare(&hooks[i]);
	if (err)
		sfu_hooks_release(hooks, count);
	return err;
}

void sfu_hooks_release(struct sfu_hook *hooks, int count)
{
	sfu_hooks_disable(hooks, count);
	while (count--) {
		if (hooks[count].prepared)
			ftrace_free_filter(&hooks[count].ops);
		hooks[count].prepared = false;
	}
}

static int enable(struct sfu_hook *hook)
{
	/* With no filter, ftrace would call the handler from every function. */
	int err = hook->prepared ? register_ftrace_function(&hook->ops) :
				   -ENOENT;

	if (err == -EBUSY)
		pr_err("cannot hook %s: a livepatch or another module owns it, or kernel.ftrace_enabled is 0\n",
		       hook->function);
	else if (err)
		pr_err("cannot hook %s (error %d)\n", hook->function, err);
	hook->enabled = !err;
	return err;
}

int sfu_hooks_enable(struct sfu_hook *hooks, int count)
{
	int i, err = 0;

	for (i = 0; i < count && !err; i++)
		err = enable(&hooks[i]);
	if (err)
		sfu_hooks_disable(hooks, count);
	return err;
}

void sfu_hooks_disable(struct sfu_hook *hooks, int count)
{
	while (count--) {
		if (hooks[count].enabled)
			unregister_ftrace_function(&hooks[count].ops);
		hooks[count].enabled = false;
	}
}
