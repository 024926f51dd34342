// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/perf_event.h>

#include "base/features.h"
#include "base/params.h"
#include "compat/hook.h"
#include "compat/nmi.h"
#include "compat/unwind_user.h"
#include "perf/callchain.h"
#include "process/names.h"
#include "top/activation.h"
#include "top/stack_hooks.h"
#include "unwind/unwind.h"

static __always_inline bool should_redirect(void)
{
	if (unlikely(!sfu_is_tracking())) {
		sfu_activation_saw_callchain();
		return false;
	}
	return sfu_can_unwind();
}

/* Any context. Serves perf and BPF. */
static void callchain_user(struct perf_callchain_entry_ctx *context,
			   struct pt_regs *regs)
{
	if (likely(context->nr < context->max_stack && !context->contexts_maxed))
		context->nr +=
			sfu_add_user_frames(context->entry,
					    context->max_stack - context->nr,
					    context->contexts);
}

SFU_HANDLER(on_callchain_user)
{
	if (should_redirect())
		sfu_hook_redirect(fregs, callchain_user);
}

/* Atomic. Serves ftrace's userstacktrace. */
static unsigned int save_user(unsigned long *store, unsigned int size)
{
	struct sfu_trace trace = { .frames = (u64 *)store, .max_frames = size };

	sfu_unwind_atomic(&trace);
	return trace.nr_frames;
}

SFU_HANDLER(on_save_user)
{
	/* Only its walks tell us that ftrace still collects stacks. */
	sfu_activation_saw_stack();
	if (should_redirect())
		sfu_hook_redirect(fregs, save_user);
}

/* In task_work, and may sleep. Serves perf's --call-graph fp,defer. */
static int unwind_deferred(struct unwind_stacktrace *stack,
			   unsigned int max_entries)
{
	struct sfu_trace trace = { .frames = (u64 *)stack->entries,
				   .max_frames = max_entries };
	struct pt_regs *regs = task_pt_regs(current);
	unsigned int defer_ms = READ_ONCE(sfu_params.defer_ms);

	sfu_unwind_atomic(&trace);
	if (sfu_trace_is_retryable(&trace) && defer_ms)
		sfu_unwind_faultable(regs, NULL, &trace,
				     jiffies + msecs_to_jiffies(defer_ms),
				     true);
	stack->nr = trace.nr_frames;
	module_put(THIS_MODULE);
	return max_entries ? 0 : -EINVAL;
}

SFU_HANDLER(on_unwind_user)
{
	if (should_redirect() && try_module_get(THIS_MODULE))
		sfu_hook_redirect(fregs, unwind_deferred);
}

/*
 * The kernel makes one deferred walk each time a task enters it, and perf gives that
 * only to earlier samples. Refusing a later one makes it take its own stack at once.
 * So must a sample that may have tokens, since one of them may replace its ip.
 */
static int refuse_request(struct unwind_work *work, u64 *cookie)
{
	*cookie = 0;
	return -EINVAL;
}

SFU_HANDLER(on_deferred_request)
{
	bool has_names;

	rcu_read_lock();
	has_names = sfu_names_are_on() && sfu_current_names();
	rcu_read_unlock();
	if ((sfu_unwind_work_has_run((void *)sfu_hook_argument(fregs, 0)) ||
	     has_names) &&
	    should_redirect())
		sfu_hook_redirect(fregs, refuse_request);
}

static struct sfu_hook callchain_hook = { .function = "perf_callchain_user",
					  .handler = on_callchain_user,
					  .redirects = true };
static struct sfu_hook ftrace_hook = { .function = "stack_trace_save_user",
				       .handler = on_save_user,
				       .redirects = true };
static struct sfu_hook defer_hook = { .function = "unwind_user",
				      .handler = on_unwind_user,
				      .redirects = true };
static struct sfu_hook request_hook = { .function = "unwind_deferred_request",
					.handler = on_deferred_request,
					.redirects = true };

static int __init install(struct sfu_hook *hook)
{
	int err = sfu_hooks_prepare(hook, 1) ?: sfu_hooks_enable(hook, 1);

	if (err)
		sfu_hooks_release(hook, 1);
	return err;
}

int __init sfu_stack_hooks_init(void)
{
	int err = sfu_nmi_init();

	if (err)
		return err;
	err = install(&callchain_hook);
	if (err) {
		sfu_nmi_exit();
		return err;
	}
	if (IS_ENABLED(CONFIG_USER_STACKTRACE_SUPPORT))
		sfu_feature_set(SFU_FEATURE_FTRACE_STACKS,
				!install(&ftrace_hook));
	if (IS_ENABLED(CONFIG_UNWIND_USER))
		sfu_feature_set(SFU_FEATURE_PERF_DEFER,
				!install(&defer_hook) &&
					!install(&request_hook));
	return 0;
}

void sfu_stack_hooks_exit(void)
{
	sfu_hooks_release(&request_hook, 1);
	sfu_hooks_release(&defer_hook, 1);
	sfu_hooks_release(&ftrace_hook, 1);
	sfu_hooks_release(&callchain_hook, 1);
	sfu_nmi_exit();
}
