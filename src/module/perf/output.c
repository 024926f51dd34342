// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpuhotplug.h>

#include "base/features.h"
#include "compat/hook.h"
#include "compat/sample.h"
#include "compat/symbols.h"
#include "perf/arm64_lr.h"
#include "perf/callchain.h"
#include "perf/finish.h"
#include "perf/output.h"
#include "perf/tokens.h"
#include "process/names.h"
#include "process/watch.h"
#include "unwind/rule_cache.h"

static int hotplug_state;

static __always_inline void write_or_hold(struct perf_event *event,
					  struct perf_sample_data *data,
					  struct perf_event_header *header)
{
	struct perf_output_handle handle SFU_UNINITIALISED;

	if (!(sfu_deferred_may_be_needed() &&
	      sfu_deferred_hold(event, header, data)) &&
	    !sfu_perf_output_begin(&handle, data, event, header->size)) {
		sfu_perf_output_sample(&handle, header, data, event);
		sfu_perf_output_end(&handle);
	}
}

static noinline void adjust_and_write(struct perf_event *event,
				      struct perf_sample_data *data,
				      struct pt_regs *regs,
				      struct perf_event_header *header)
{
	const struct sfu_name_set *set =
		sfu_names_are_on() ? sfu_current_names() : NULL;
	struct pt_regs changed SFU_UNINITIALISED;
	u64 *frames = data->callchain->ip;
	const u64 *end = frames + data->callchain->nr;
	struct pt_regs *const user_regs = data->regs_user.regs;
	const u64 ip = data->ip;
	bool has_lr;

	while (frames != end && *frames++ != PERF_CONTEXT_USER)
		;
	has_lr = sfu_perf_inserts_lr(event) && data->regs_user.regs &&
		 sfu_can_unwind();
	if (has_lr)
		sfu_match_perf_lr(frames, end - frames, data->regs_user.regs);
	if (set)
		sfu_tokens_prepare(event, data, set,
				   user_mode(regs) && frames != end ? *frames :
								      0);
	if (has_lr)
		sfu_correct_lr(event, data, frames, end - frames,
			       set && set->claimed, &changed);
	write_or_hold(event, data, header);
	/* perf may go on to use the same data for another event. */
	data->regs_user.regs = user_regs;
	data->ip = ip;
}

static __always_inline void prepare_and_write(struct perf_event *event,
					      struct perf_sample_data *data,
					      struct pt_regs *regs)
{
	struct perf_event_header header SFU_UNINITIALISED;

	rcu_read_lock();
	sfu_perf_prepare(&header, data, event, regs);
	if (sfu_perf_inserts_lr(event) || unlikely(sfu_names_are_on()))
		adjust_and_write(event, data, regs, &header);
	else
		write_or_hold(event, data, &header);
	rcu_read_unlock();
}

/* Any context. Writes a sample as perf would, unless it holds it. */
static void output(struct perf_event *event, struct perf_sample_data *data,
		   struct pt_regs *regs)
{
	prepare_and_write(event, data, regs);
}

/*
 * The same, for a sample that has no kernel frames. Making its callchain here saves
 * the second hook and perf's own work. The kernel stack is nearly empty then.
 */
static void output_user(struct perf_event *event, struct perf_sample_data *data,
			struct pt_regs *regs)
{
	u64 words[2 + PERF_MAX_STACK_DEPTH] SFU_UNINITIALISED;
	struct perf_callchain_entry *chain = (void *)words;

	chain->nr = 1;
	chain->ip[0] = PERF_CONTEXT_USER;
	sfu_add_user_frames(chain, event->attr.sample_max_stack, true);
	sfu_set_callchain(data, chain);
	prepare_and_write(event, data, regs);
	sfu_unset_callchain(data);
}

static __always_inline bool
is_plain_user_sample(const struct perf_event *event,
		     const struct perf_sample_data *data, struct pt_regs *regs)
{
	const struct task_struct *task = event->ctx->task;

	return regs == task_pt_regs(current) &&
	       sfu_may_set_callchain(event, data) &&
	       !event->attr.exclude_callchain_user &&
	       event->attr.sample_max_stack - 1u < PERF_MAX_STACK_DEPTH &&
	       (!task || task == current) && sfu_can_unwind();
}

SFU_HANDLER(on_output)
{
	struct perf_event *event = (void *)sfu_hook_argument(fregs, 0);

	if (!(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		return;
	if (is_plain_user_sample(event, (void *)sfu_hook_argument(fregs, 1),
				 (void *)sfu_hook_argument(fregs, 2)))
		sfu_hook_redirect(fregs, output_user);
	else
		sfu_hook_redirect(fregs, output);
}

static void write_nothing(struct perf_event *event, void *data)
{
}

SFU_HANDLER(on_task_record)
{
	if (sfu_deferred_hold_exit((void *)sfu_hook_argument(fregs, 0)))
		sfu_hook_redirect(fregs, write_nothing);
}

SFU_HANDLER(on_disable)
{
	sfu_held_flush_event((void *)sfu_hook_argument(fregs, 0), true);
}

SFU_HANDLER(on_free)
{
	sfu_held_flush_event((void *)sfu_hook_argument(fregs, 0), false);
}

SFU_HANDLER(on_task_exit)
{
	sfu_held_flush_task();
}

/* perf would name the frames of a later sample after the new program. */
SFU_HANDLER(on_exec)
{
	if (sfu_task_is_watched(current))
		sfu_held_flush_process();
}

/* These write held records before their event ends, so deferral needs them. */
static struct sfu_hook flush_hooks[] = {
	{ .function = "perf_event_exit_task", .handler = on_task_exit },
	{ .function = "perf_event_exec", .handler = on_exec },
	{ .function = "_free_event", .handler = on_free },
	{ .function = "_perf_event_disable", .handler = on_disable },
};

/* Each of these is switched alone. Deferral needs only the first. */
static struct sfu_hook output_hooks[] = {
	{ .function = "perf_event_output_forward",
	  .handler = on_output,
	  .redirects = true },
	{ .function = "perf_event_output_backward",
	  .handler = on_output,
	  .redirects = true },
	{ .function = "perf_event_task_output",
	  .handler = on_task_record,
	  .redirects = true },
};

#define for_each_output_hook(hook) \
	for (hook = output_hooks;  \
	     hook < output_hooks + ARRAY_SIZE(output_hooks); hook++)

bool sfu_output_is_possible(void)
{
	return output_hooks[0].prepared;
}

void sfu_output_start(void)
{
	struct sfu_hook *hook;

	if (!sfu_output_is_possible())
		return;
	sfu_pools_allocate();
	if (!sfu_hooks_enable(flush_hooks, ARRAY_SIZE(flush_hooks)))
		for_each_output_hook(hook)
			if (hook->prepared)
				sfu_hooks_enable(hook, 1);
	sfu_feature_set(SFU_FEATURE_DEFERRAL, output_hooks[0].enabled);
}

void sfu_output_stop(void)
{
	struct sfu_hook *hook;

	for_each_output_hook(hook)
		sfu_hooks_disable(hook, 1);
	sfu_finish_drain();
	sfu_hooks_disable(flush_hooks, ARRAY_SIZE(flush_hooks));
}

static int cpu_comes(unsigned int cpu)
{
	sfu_rule_cache_add_cpu(cpu);
	sfu_pool_add_cpu(cpu);
	sfu_held_set_closed(false);
	return 0;
}

static int cpu_goes(unsigned int cpu)
{
	sfu_held_set_closed(true);
	sfu_held_flush_cpu(cpu);
	return 0;
}

void __init sfu_output_init(void)
{
	struct sfu_hook *hook;

	sfu_finish_init();
	/* Without calls, so that no thread has to run on each CPU. */
	hotplug_state = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN,
						  KBUILD_MODNAME ":online",
						  cpu_comes, cpu_goes);
	if (hotplug_state > 0 && sfu_can_write_samples() &&
	    !sfu_hooks_prepare(flush_hooks, ARRAY_SIZE(flush_hooks)))
		for_each_output_hook(hook)
			sfu_hooks_prepare(hook, 1);
	sfu_feature_set(SFU_FEATURE_DEFERRAL, sfu_output_is_possible());
}

void sfu_output_exit(void)
{
	struct sfu_hook *hook;

	for_each_output_hook(hook)
		sfu_hooks_release(hook, 1);
	sfu_hooks_release(flush_hooks, ARRAY_SIZE(flush_hooks));
	if (hotplug_state > 0)
		cpuhp_remove_state_nocalls(hotplug_state);
	WARN_ON(!sfu_deferred_release());
}
