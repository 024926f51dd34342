// SPDX-License-Identifier: GPL-2.0-only
/*
 * Before 5.16, ftrace cannot reach any function in kernel/events/core.c. Of those,
 * the module cannot do without perf_event_mmap().
 *
 * A kprobe's handler runs in an exception, where a hook's handler may not. So the
 * kprobe only diverts the call to detour(), which runs the hook's handler and then
 * calls the function again, with a second argument that lets it pass.
 *
 * Deferral cannot have its hooks in this way. An NMI that hits a kprobe while two
 * others are being handled is fatal, and callers in the function's own file may
 * keep values in registers that a detour would overwrite.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/random.h>

#include "mmap_kprobe.h"

#ifdef SFU_MMAP_KPROBE

#ifdef CONFIG_X86_64
#define FIRST_ARGUMENT(r) ((r)->di)
#define SECOND_ARGUMENT(r) ((r)->si)
#else
#define FIRST_ARGUMENT(r) ((r)->regs[0])
#define SECOND_ARGUMENT(r) ((r)->regs[1])
#endif

static unsigned long function_address;
static struct ftrace_ops *hook_ops;
/* Random, so that no other caller has it in that register. */
static unsigned long pass;

/* Runs where perf_event_mmap() does, and so may sleep. */
static void detour(unsigned long vma)
{
	void (*function)(unsigned long vma, unsigned long pass);
	struct pt_regs regs = {};

	FIRST_ARGUMENT(&regs) = vma;
	hook_ops->func(function_address, 0, hook_ops,
		       (struct ftrace_regs *)&regs);
	function = (void *)function_address;
	function(vma, pass);
	module_put(THIS_MODULE);
}

static int divert(struct kprobe *probe, struct pt_regs *regs)
{
	if (SECOND_ARGUMENT(regs) == pass) {
		SECOND_ARGUMENT(regs) = 0;
		return 0;
	}
	if (!try_module_get(THIS_MODULE))
		return 0;
	instruction_pointer_set(regs, (unsigned long)detour);
	return 1;
}

/* Without this, x86 would turn the kprobe into a jump, which cannot divert. */
static void do_nothing(struct kprobe *probe, struct pt_regs *regs,
		       unsigned long flags)
{
}

static struct kprobe probe = { .pre_handler = divert,
			       .post_handler = do_nothing,
			       .flags = KPROBE_FLAG_DISABLED };

int sfu_mmap_kprobe_register(unsigned long address, struct ftrace_ops *ops)
{
	function_address = address;
	hook_ops = ops;
	pass = get_random_long() | 1;
	probe.addr = (kprobe_opcode_t *)address;
	return register_kprobe(&probe);
}

void sfu_mmap_kprobe_unregister(void)
{
	unregister_kprobe(&probe);
}

int sfu_mmap_kprobe_enable(void)
{
	return enable_kprobe(&probe);
}

void sfu_mmap_kprobe_disable(void)
{
	disable_kprobe(&probe);
}

#endif /* SFU_MMAP_KPROBE */
