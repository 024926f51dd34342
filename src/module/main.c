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

#include <sfu/version.h>

#include "compat/symbols.h"
#include "control.h"
#include "demand.h"
#include "file.h"
#include "job.h"
#include "module.h"
#include "redirect.h"
#include "self.h"

#define MIN_DEFAULT_BUDGET_MB 32
#define MAX_DEFAULT_BUDGET_MB 1024
#define DEFAULT_BUDGET_SHARE 64

struct sfu_params sfu_params __read_mostly = {
	.table_budget_mb = -1,
	.idle_grace_ms = 30000,
	.map_wait_ms = 3000,
	.start_wait_ms = 10000,
	.defer_ms = 100,
};

struct workqueue_struct *sfu_workqueue __ro_after_init;

static atomic_t working_features, lost_features;

void sfu_feature_set(u32 feature, bool working)
{
	atomic_andnot(feature, working ? &lost_features : &working_features);
	atomic_or(feature, working ? &working_features : &lost_features);
}

void sfu_features_get(struct sfu_status *status)
{
	status->features = atomic_read(&working_features);
	status->lost_features = atomic_read(&lost_features);
}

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
	sfu_demand_poke();
	return 0;
}

static int set_always_on(const char *text, const struct kernel_param *param)
{
	int err = param_set_bool(text, param);

	sfu_demand_poke();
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
MODULE_PARM_DESC(always_on, "track processes even when nobody collects stacks");
module_param_named(idle_grace_ms, sfu_params.idle_grace_ms, uint, 0644);
MODULE_PARM_DESC(idle_grace_ms, "how long tables outlast the last profiler");
module_param_named(map_wait_ms, sfu_params.map_wait_ms, uint, 0644);
MODULE_PARM_DESC(map_wait_ms, "most that a process waits for tables (0: never)");
module_param_named(start_wait_ms, sfu_params.start_wait_ms, uint, 0644);
MODULE_PARM_DESC(start_wait_ms, "most that the first profiler waits (0: never)");
module_param_named(defer_ms, sfu_params.defer_ms, uint, 0644);
MODULE_PARM_DESC(defer_ms, "most that a perf sample is held (0: never)");

static int __init sfu_init(void)
{
	int err;

	if (sfu_params.table_budget_mb < 0)
		sfu_params.table_budget_mb = default_budget_mb();
	err = sfu_symbols_init();
	if (err)
		return err;
	sfu_workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	if (!sfu_workqueue)
		return -ENOMEM;
	err = sfu_jobs_init();
	if (err)
		goto out_workqueue;
	err = sfu_demand_init();
	if (err)
		goto out_jobs;
	err = sfu_redirects_init();
	if (err)
		goto out_demand;
	err = sfu_self_init();
	if (err)
		goto out_redirects;
	err = sfu_control_init();
	if (err)
		goto out_self;

	/* Nothing may fail from here on, since references start to be taken. */
	sfu_demand_start();
	return 0;

out_self:
	sfu_self_exit();
out_redirects:
	sfu_redirects_exit();
out_demand:
	sfu_demand_exit();
out_jobs:
	sfu_jobs_exit();
out_workqueue:
	destroy_workqueue(sfu_workqueue);
	return err;
}

static void __exit sfu_exit(void)
{
	sfu_control_exit();
	sfu_self_exit();
	sfu_redirects_exit();
	sfu_demand_exit();
	sfu_jobs_exit();
	destroy_workqueue(sfu_workqueue);
	/* For the instructions that follow a task_work's module_put(). */
	synchronize_rcu_tasks();
	/* Freeing a space frees its map, after a second grace period. */
	rcu_barrier();
	rcu_barrier();
	sfu_files_exit();
}

module_init(sfu_init);
module_exit(sfu_exit);
MODULE_DESCRIPTION("Whole user stacks for perf, BPF and ftrace, from SFrame");
MODULE_VERSION(SFU_VERSION);
MODULE_LICENSE("GPL");
