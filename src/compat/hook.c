// SPDX-License-Identifier: GPL-2.0-only
/*
 * unregister_ftrace_function() waits until a kernel thread has run on every CPU,
 * which a real-time task can prevent for ever. Changing a filter takes only IPIs.
 * So an array's ftrace_ops stays registered from its first use until it is
 * released, and is switched off by leaving only a placeholder in its filter.
 */
#include <linux/module.h>

#include "hook.h"
#include "mmap_kprobe.h"
#include "placeholder.h"
#include "symbols.h"

/* How far into a function ftrace's call may be: after BTI and a move on arm64. */
#define MAX_SITE_OFFSET 8

/*
 * No guard against recursion, since there are too few recursion bits for a stack
 * taken inside a kprobe. No handler calls traced code that leads back to its own
 * function. The guard was the default before 5.11.
 */
#ifdef SFU_HAVE_RECURSION_SAFE
#define UNGUARDED FTRACE_OPS_FL_RECURSION_SAFE
#else
#define UNGUARDED 0
#endif

/* /sys/module/sframe_unwind/hooks, which exists while any hook is prepared. */
static struct kobject *directory;
static unsigned int nr_prepared;

static ssize_t state_show(struct kobject *kobj, struct kobj_attribute *attr,
			  char *text)
{
	struct sfu_hook *hook = container_of(attr, struct sfu_hook, state);

	if (!READ_ONCE(hook->enabled))
		return sysfs_emit(text, "off\n");
	return sysfs_emit(text, READ_ONCE(hook->fired) ? "fired\n" : "on\n");
}

static void put_directory(void)
{
	if (!--nr_prepared)
		kobject_put(directory);
}

static int add_state_file(struct sfu_hook *hook)
{
	int err = -ENOMEM;

	if (!nr_prepared++)
		directory = kobject_create_and_add("hooks",
						   &THIS_MODULE->mkobj.kobj);
	sysfs_attr_init(&hook->state.attr);
	hook->state.attr.name = hook->function;
	hook->state.attr.mode = 0444;
	hook->state.show = state_show;
	if (directory)
		err = sysfs_create_file(directory, &hook->state.attr);
	if (err)
		put_directory();
	return err;
}

static void remove_state_file(struct sfu_hook *hook)
{
	sysfs_remove_file(directory, &hook->state.attr);
	put_directory();
}

/* Any context. The handler of every array that only watches. */
static void dispatch(unsigned long ip, unsigned long parent_ip,
		     struct ftrace_ops *ops, struct ftrace_regs *fregs)
{
	struct sfu_hook *hook = container_of(ops, struct sfu_hook, ops);
	const struct sfu_hook *end = ops->private;

	while (hook != end && ip - hook->address > MAX_SITE_OFFSET)
		hook++;
	rcu_read_lock();
	/* Pairs with set_enabled(), so that a handler sees what it needs. */
	if (hook != end && smp_load_acquire(&hook->enabled))
		hook->handler(ip, parent_ip, &hook->ops, fregs);
	rcu_read_unlock();
}

/* Before 5.18, ftrace wants the address of its call, and not of the function. */
static int add_to_filter(struct ftrace_ops *ops, unsigned long function,
			 bool reset)
{
	int offset, err = -EINVAL;

	for (offset = 0; offset <= MAX_SITE_OFFSET && err == -EINVAL;
	     offset += 4)
		err = ftrace_set_filter_ip(ops, function + offset, 0, reset);
	return err;
}

static int prepare(struct sfu_hook *hook, struct ftrace_ops *ops)
{
	int err = -ENOENT;

	hook->address = sfu_symbol_address(hook->function);
	if (hook->address)
		err = add_to_filter(ops, hook->address, false);
	/* Never the first, so that the filter is never empty. */
	if (err == -EINVAL && ops != &hook->ops &&
	    !strcmp(hook->function, "perf_event_mmap")) {
		err = sfu_mmap_kprobe_register(hook->address, ops);
		hook->by_kprobe = !err;
	}
	if (!err)
		err = add_state_file(hook);
	if (err == -ENOMEM)
		pr_err("cannot hook %s: out of memory\n", hook->function);
	else if (err)
		pr_err("cannot hook %s: this kernel %s\n", hook->function,
		       hook->address ? "does not let it be traced" : "lacks it");
	hook->prepared = !err;
	return err;
}

int sfu_hooks_prepare(struct sfu_hook *hooks, int count)
{
	struct ftrace_ops *ops = &hooks->ops;
	int i, err = 0;

	for (i = 0; i < count; i++)
		if (WARN_ON(hooks[i].redirects && count > 1))
			return -EINVAL;
	ops->func = hooks->redirects ? hooks->handler : dispatch;
	ops->private = hooks + count;
	ops->flags = SFU_HOOK_FLAGS | UNGUARDED | FTRACE_OPS_FL_PERMANENT |
		     (hooks->redirects ? FTRACE_OPS_FL_IPMODIFY : 0);
	for (i = 0; i < count && !err; i++)
		err = prepare(&hooks[i], ops);
	if (err)
		sfu_hooks_release(hooks, count);
	return err;
}

static void set_enabled(struct sfu_hook *hooks, int count, bool enabled)
{
	int i;

	for (i = 0; i < count; i++)
		/* Pairs with dispatch(). */
		smp_store_release(&hooks[i].enabled, enabled);
}

static void unregister(struct sfu_hook *hooks)
{
	if (hooks->registered)
		unregister_ftrace_function(&hooks->ops);
	hooks->registered = false;
}

void sfu_hooks_release(struct sfu_hook *hooks, int count)
{
	set_enabled(hooks, count, false);
	unregister(hooks);
	if (hooks->ops.func)
		sfu_ftrace_free_filter(&hooks->ops);
	hooks->ops.func = NULL;
	while (count--) {
		if (hooks[count].prepared)
			remove_state_file(&hooks[count]);
		if (hooks[count].by_kprobe)
			sfu_mmap_kprobe_unregister();
		hooks[count].prepared = false;
		hooks[count].by_kprobe = false;
	}
}

static void detach(struct sfu_hook *hooks, int count)
{
	int i, err = -EBUSY;

	for (i = 0; i < count; i++)
		if (hooks[i].by_kprobe)
			sfu_mmap_kprobe_disable();
	if (!hooks->registered)
		return;
	for (i = 0; i < SFU_NR_PLACEHOLDERS && err == -EBUSY; i++)
		err = add_to_filter(&hooks->ops,
				    (unsigned long)sfu_placeholders[i], true);
	/* A new filter takes memory. The slow way cannot fail. */
	if (err)
		unregister(hooks);
	/* arm64 patches without making the other CPUs fetch the new code. */
	if (IS_ENABLED(CONFIG_ARM64))
		kick_all_cpus_sync();
	synchronize_rcu();
}

int sfu_hooks_enable(struct sfu_hook *hooks, int count)
{
	int i, err = 0;

	if (!hooks->prepared)
		return -ENOENT;
	for (i = 0; i < count && !err; i++) {
		WRITE_ONCE(hooks[i].fired, false);
		if (hooks[i].by_kprobe)
			err = sfu_mmap_kprobe_enable();
		else
			err = add_to_filter(&hooks->ops, hooks[i].address, !i);
	}
	if (!err && !hooks->registered) {
		err = register_ftrace_function(&hooks->ops);
		hooks->registered = !err;
	}
	if (err == -EBUSY)
		pr_err("cannot hook %s: a livepatch or another module owns it, or kernel.ftrace_enabled is 0\n",
		       hooks->function);
	else if (err)
		pr_err("cannot hook %s (error %d)\n", hooks[i - 1].function,
		       err);
	if (err)
		detach(hooks, count);
	else
		set_enabled(hooks, count, true);
	return err;
}

void sfu_hooks_disable(struct sfu_hook *hooks, int count)
{
	if (!hooks->enabled)
		return;
	set_enabled(hooks, count, false);
	detach(hooks, count);
}
