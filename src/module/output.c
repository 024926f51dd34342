// SPDX-License-Identifier: GPL-2.0-only
#include "compat/hook.h"
#include "compat/symbols.h"
#include "defer.h"
#include "module.h"
#include "output.h"

DEFINE_PER_CPU(bool, sfu_last_walk_curable);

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

/* No sample is held unless we see its event end. */
static struct sfu_hook watchers[] = {
	{ .function = "_free_event", .handler = on_free },
	{ .function = "_perf_event_disable", .handler = on_disable },
};

static struct sfu_hook writer = { .function = "perf_event_output_forward",
				  .handler = on_output,
				  .redirects = true };

void sfu_output_start(void)
{
	if (!writer.prepared)
		return;
	if (sfu_defer_start() ||
	    sfu_hooks_enable(watchers, ARRAY_SIZE(watchers)) ||
	    sfu_hooks_enable(&writer, 1))
		sfu_output_stop();
	sfu_feature_set(SFU_FEATURE_DEFERRAL, writer.enabled);
}

void sfu_output_stop(void)
{
	sfu_hooks_disable(&writer, 1);
	sfu_defer_stop();
	sfu_hooks_disable(watchers, ARRAY_SIZE(watchers));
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
}

void sfu_output_exit(void)
{
	sfu_hooks_release(&writer, 1);
	sfu_hooks_release(watchers, ARRAY_SIZE(watchers));
	WARN_ON(!sfu_defer_release());
}
