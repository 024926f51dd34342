// SPDX-License-Identifier: GPL-2.0-only
#include "base/features.h"
#include "compat/hook.h"
#include "compat/symbols.h"
#include "perf/arm64_lr.h"
#include "perf/deferred.h"
#include "perf/output.h"

/* Any context. Replaces perf_event_output_forward(), and may hold the sample. */
static void output(struct perf_event *event, struct perf_sample_data *data,
		   struct pt_regs *regs)
{
	struct perf_output_handle handle;
	struct perf_event_header header;

	rcu_read_lock();
	sfu_perf_prepare(&header, data, event, regs);
	if (!(unlikely(raw_cpu_read(sfu_last_walk_retryable)) &&
	      sfu_deferred_hold(event, &header, data, regs)) &&
	    !sfu_perf_output_begin(&handle, data, event, header.size)) {
		sfu_perf_output_sample(&handle, &header, data, event);
		sfu_perf_output_end(&handle);
	}
	rcu_read_unlock();
}

SFU_HANDLER(on_output)
{
	if (sfu_deferred_applies((void *)sfu_hook_argument(fregs, 0)))
		sfu_hook_redirect(fregs, output);
}

SFU_HANDLER(on_disable)
{
	sfu_deferred_flush((void *)sfu_hook_argument(fregs, 0), true);
}

SFU_HANDLER(on_free)
{
	struct perf_event *event = (void *)sfu_hook_argument(fregs, 0);

	if (!event->parent)
		sfu_deferred_flush(event, false);
}

/* Once told of the exit, a profiler may unmap the ring before task_work runs. */
SFU_HANDLER(on_task_exit)
{
	sfu_deferred_flush_exiting();
}

SFU_HANDLER(on_sample)
{
	struct perf_sample_data *data = (void *)sfu_hook_argument(fregs, 2);
	struct perf_callchain_entry *chain;
	u32 i;

	if (!sfu_perf_inserts_lr((void *)sfu_hook_argument(fregs, 3)) ||
	    !data->regs_user.regs || !sfu_can_unwind(data->regs_user.regs))
		return;
	chain = data->callchain;
	for (i = 0; i < chain->nr; i++)
		if (chain->ip[i] == PERF_CONTEXT_USER)
			sfu_match_perf_lr(chain->ip + i + 1, chain->nr - i - 1,
					  data->regs_user.regs);
}

static struct sfu_hook lr_hook = { .function = "perf_output_sample",
				   .handler = on_sample };

/* These flush held samples before their event ends, so deferral needs them. */
static struct sfu_hook flush_hooks[] = {
	{ .function = "perf_event_exit_task", .handler = on_task_exit },
	{ .function = "_free_event", .handler = on_free },
	{ .function = "_perf_event_disable", .handler = on_disable },
};

static struct sfu_hook output_hook = { .function = "perf_event_output_forward",
				       .handler = on_output,
				       .redirects = true };

static void stop_deferring(void)
{
	sfu_hooks_disable(&output_hook, 1);
	sfu_deferred_stop();
	sfu_hooks_disable(flush_hooks, ARRAY_SIZE(flush_hooks));
}

void sfu_output_start(void)
{
	if (lr_hook.prepared)
		sfu_hooks_enable(&lr_hook, 1);
	if (!output_hook.prepared)
		return;
	if (sfu_deferred_start() ||
	    sfu_hooks_enable(flush_hooks, ARRAY_SIZE(flush_hooks)) ||
	    sfu_hooks_enable(&output_hook, 1))
		stop_deferring();
	sfu_feature_set(SFU_FEATURE_DEFERRAL, output_hook.enabled);
}

void sfu_output_stop(void)
{
	stop_deferring();
	sfu_hooks_disable(&lr_hook, 1);
}

void __init sfu_output_init(void)
{
	bool possible =
		sfu_can_write_samples() &&
		!sfu_hooks_prepare(flush_hooks, ARRAY_SIZE(flush_hooks)) &&
		!sfu_hooks_prepare(&output_hook, 1);

	sfu_feature_set(SFU_FEATURE_DEFERRAL, possible);
	if (IS_ENABLED(CONFIG_ARM64))
		sfu_hooks_prepare(&lr_hook, 1);
}

void sfu_output_exit(void)
{
	sfu_hooks_release(&lr_hook, 1);
	sfu_hooks_release(&output_hook, 1);
	sfu_hooks_release(flush_hooks, ARRAY_SIZE(flush_hooks));
	WARN_ON(!sfu_deferred_release());
}
