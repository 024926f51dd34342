// SPDX-License-Identifier: GPL-2.0-only
#include "compat/hook.h"
#include "compat/symbols.h"
#include "defer.h"
#include "leaf.h"
#include "output.h"
#include "sample.h"

DEFINE_PER_CPU(bool, sfu_last_walk_curable);
DEFINE_PER_CPU(struct sfu_resume_point, sfu_last_nmi_miss);

/* Any context. What perf_event_output_forward() does, unless we hold it. */
static void output(struct perf_event *event, struct perf_sample_data *data,
		   struct pt_regs *regs)
{
	struct perf_output_handle handle;
	struct perf_event_header header;

	rcu_read_lock();
	sfu_perf_prepare(&header, data, event, regs);
	if (!(unlikely(raw_cpu_read(sfu_last_walk_curable)) &&
	      sfu_defer_hold(event, &header, data, regs)) &&
	    !sfu_perf_output_begin(&handle, data, event, header.size)) {
		sfu_perf_output_sample(&handle, &header, data, event);
		sfu_perf_output_end(&handle);
	}
	rcu_read_unlock();
}

SFU_HANDLER(on_output)
{
	if (sfu_defer_applies((void *)sfu_hook_argument(fregs, 0)))
		sfu_hook_redirect(fregs, output);
}

SFU_HANDLER(on_disable)
{
	sfu_defer_flush((void *)sfu_hook_argument(fregs, 0), true);
}

SFU_HANDLER(on_free)
{
	struct perf_event *event = (void *)sfu_hook_argument(fregs, 0);

	if (!event->parent)
		sfu_defer_flush(event, false);
}

/* A reader that is told of the exit may unmap the ring before task_work runs. */
SFU_HANDLER(on_task_exit)
{
	sfu_defer_flush_exiting();
}

SFU_HANDLER(on_sample)
{
	struct perf_sample_data *data = (void *)sfu_hook_argument(fregs, 2);
	struct perf_callchain_entry *chain;
	u32 i;

	if (!sfu_perf_adds_leaf_caller((void *)sfu_hook_argument(fregs, 3)) ||
	    !data->regs_user.regs || !sfu_can_walk(data->regs_user.regs))
		return;
	chain = data->callchain;
	for (i = 0; i < chain->nr; i++)
		if (chain->ip[i] == PERF_CONTEXT_USER)
			sfu_mark_leaf_caller(chain->ip + i + 1,
					     chain->nr - i - 1,
					     data->regs_user.regs);
}

static struct sfu_hook leaf_hook = { .function = "perf_output_sample",
				     .handler = on_sample };

/* No sample is held unless we see its event end. */
static struct sfu_hook watchers[] = {
	{ .function = "perf_event_exit_task", .handler = on_task_exit },
	{ .function = "_free_event", .handler = on_free },
	{ .function = "_perf_event_disable", .handler = on_disable },
};

static struct sfu_hook writer = { .function = "perf_event_output_forward",
				  .handler = on_output,
				  .redirects = true };

static void stop_deferring(void)
{
	sfu_hooks_disable(&writer, 1);
	sfu_defer_stop();
	sfu_hooks_disable(watchers, ARRAY_SIZE(watchers));
}

void sfu_output_start(void)
{
	if (leaf_hook.prepared)
		sfu_hooks_enable(&leaf_hook, 1);
	if (!writer.prepared)
		return;
	if (sfu_defer_start() ||
	    sfu_hooks_enable(watchers, ARRAY_SIZE(watchers)) ||
	    sfu_hooks_enable(&writer, 1))
		stop_deferring();
	sfu_feature_set(SFU_FEATURE_DEFERRAL, writer.enabled);
}

void sfu_output_stop(void)
{
	stop_deferring();
	sfu_hooks_disable(&leaf_hook, 1);
}

bool sfu_output_release(void)
{
	return sfu_defer_release();
}

void __init sfu_output_init(void)
{
	bool possible = sfu_can_write_samples() &&
			!sfu_hooks_prepare(watchers, ARRAY_SIZE(watchers)) &&
			!sfu_hooks_prepare(&writer, 1);

	sfu_feature_set(SFU_FEATURE_DEFERRAL, possible);
	if (IS_ENABLED(CONFIG_ARM64))
		sfu_hooks_prepare(&leaf_hook, 1);
}

void sfu_output_exit(void)
{
	sfu_hooks_release(&leaf_hook, 1);
	sfu_hooks_release(&writer, 1);
	sfu_hooks_release(watchers, ARRAY_SIZE(watchers));
	WARN_ON(!sfu_defer_release());
}
