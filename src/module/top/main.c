// SPDX-License-Identifier: GPL-2.0-only
/*
 * Unwinds user stacks with SFrame, for perf, BPF and ftrace.
 *
 * Unloading never waits for a task or a file. Whatever may sleep in our code (a
 * task_work, a file read, an open device) holds a reference from the moment it
 * is queued, so rmmod fails as busy instead. The rest runs in hooks, irq_work,
 * timers and our workqueue, each of which is stopped and drained below.
 */
#include <linux/mm.h>
#include <linux/module.h>

#include <sfu/version.h>

#include "base/params.h"
#include "base/task_callback.h"
#include "base/workqueue.h"
#include "compat/symbols.h"
#include "process/rescan.h"
#include "process/watch.h"
#include "table/aging.h"
#include "table/daemon.h"
#include "table/read_pool.h"
#include "table/resident.h"
#include "table/trace.h"
#include "top/activation.h"
#include "top/control_dev.h"
#include "top/opener.h"
#include "top/self_dev.h"
#include "top/stack_hooks.h"

#define MIN_DEFAULT_BUDGET_MB 32
#define MAX_DEFAULT_BUDGET_MB 1024
#define DEFAULT_BUDGET_SHARE 64

static int default_budget_mb(void)
{
	unsigned long memory_mb = totalram_pages() >> (20 - PAGE_SHIFT);

	return clamp_t(unsigned long, memory_mb / DEFAULT_BUDGET_SHARE,
		       MIN_DEFAULT_BUDGET_MB, MAX_DEFAULT_BUDGET_MB);
}

static int set_budget(const char *text, const struct kernel_param *param)
{
	int megabytes, err = kstrtoint(text, 0, &megabytes);

	if (err || megabytes < -1)
		return err ?: -EINVAL;
	WRITE_ONCE(sfu_params.table_budget_mb,
		   megabytes < 0 ? default_budget_mb() : megabytes);
	sfu_activation_kick();
	return 0;
}

static int set_always_on(const char *text, const struct kernel_param *param)
{
	int err = param_set_bool(text, param);

	sfu_activation_kick();
	return err;
}

static const struct kernel_param_ops budget_ops = {
	.set = set_budget,
	.get = param_get_int,
};

static const struct kernel_param_ops always_on_ops = {
	.flags = KERNEL_PARAM_OPS_FL_NOARG,
	.set = set_always_on,
	.get = param_get_bool,
};

module_param_cb(table_budget_mb, &budget_ops, &sfu_params.table_budget_mb, 0644);
MODULE_PARM_DESC(table_budget_mb, "MiB of tables (-1: by the machine's size)");
module_param_cb(always_on, &always_on_ops, &sfu_params.always_on, 0644);
MODULE_PARM_DESC(always_on,
		 "watch all processes even when nobody collects stacks");
module_param_named(idle_grace_ms, sfu_params.idle_grace_ms, uint, 0644);
MODULE_PARM_DESC(idle_grace_ms, "how long tables outlast the last profiler");
module_param_named(map_wait_ms, sfu_params.map_wait_ms, uint, 0644);
MODULE_PARM_DESC(
	map_wait_ms,
	"most that a profiler's own programs wait for tables (0: never)");
module_param_named(others_wait_ms, sfu_params.others_wait_ms, uint, 0644);
MODULE_PARM_DESC(others_wait_ms,
		 "most that any other watched process waits (0: never)");
module_param_named(start_wait_ms, sfu_params.start_wait_ms, uint, 0644);
MODULE_PARM_DESC(start_wait_ms, "most that a new profiler waits (0: never)");
module_param_named(defer_ms, sfu_params.defer_ms, uint, 0644);
MODULE_PARM_DESC(defer_ms, "most that a perf sample is held (0: never)");
#ifndef SFU_NO_RUNTIMES
module_param_named(runtimes, sfu_params.runtimes, bool, 0644);
MODULE_PARM_DESC(runtimes,
		 "step through the code that Java and others generate");
#endif
module_param_named(debug_max_mappings, sfu_params.debug_max_mappings, uint,
		   0644);
MODULE_PARM_DESC(debug_max_mappings,
		 "for tests: lowers a process's limit on mappings");
module_param_named(debug_max_files, sfu_params.debug_max_files, uint, 0644);
MODULE_PARM_DESC(debug_max_files,
		 "for tests: lowers an account's limit on files");
module_param_named(debug_max_pending, sfu_params.debug_max_pending, uint, 0644);
MODULE_PARM_DESC(debug_max_pending,
		 "for tests: lowers an account's limit on pending tables");

static int __init sfu_init(void)
{
	int err;

	if (sfu_params.table_budget_mb < 0)
		sfu_params.table_budget_mb = default_budget_mb();
	err = sfu_symbols_init();
	if (err)
		return err;
	sfu_trace_init();
	sfu_task_callbacks_init();
	sfu_processes_init();
	sfu_watch_init();
	err = sfu_workqueue_init();
	if (err)
		return err;
	err = sfu_read_pool_init();
	if (err)
		goto out_workqueue;
	err = sfu_resident_init();
	if (err)
		goto out_read_pool;
	err = sfu_rescan_init();
	if (err)
		goto out_resident;
	err = sfu_activation_init();
	if (err)
		goto out_rescan;
	err = sfu_opener_init();
	if (err)
		goto out_activation;
	err = sfu_stack_hooks_init();
	if (err)
		goto out_opener;
	err = sfu_self_dev_init();
	if (err)
		goto out_stack_hooks;
	err = sfu_control_dev_init();
	if (err)
		goto out_self_dev;

	/* Nothing may fail after this, since tasks now take module references. */
	sfu_activation_start();
	sfu_opener_start();
	return 0;

out_self_dev:
	sfu_self_dev_exit();
out_stack_hooks:
	sfu_stack_hooks_exit();
out_opener:
	sfu_opener_exit();
out_activation:
	sfu_activation_exit();
out_rescan:
	sfu_rescan_exit();
out_resident:
	sfu_resident_exit();
out_read_pool:
	sfu_read_pool_exit();
out_workqueue:
	sfu_workqueue_exit();
	return err;
}

static void __exit sfu_exit(void)
{
	sfu_control_dev_exit();
	sfu_self_dev_exit();
	sfu_stack_hooks_exit();
	sfu_opener_exit();
	sfu_activation_exit();
	sfu_rescan_exit();
	sfu_daemon_exit();
	sfu_resident_exit();
	sfu_read_pool_exit();
	sfu_workqueue_exit();
	/* A task_work may still be in our code, just after its module_put(). */
	synchronize_rcu_tasks();
	/* Twice: the RCU callback that frees a process queues one for its map. */
	rcu_barrier();
	rcu_barrier();
	sfu_binaries_exit();
}

module_init(sfu_init);
module_exit(sfu_exit);
MODULE_DESCRIPTION("Whole user stacks for perf, BPF and ftrace, from SFrame");
MODULE_VERSION(SFU_VERSION);
MODULE_LICENSE("GPL");
