// SPDX-License-Identifier: GPL-2.0-only
/*
 * The decision is made by the tick, a work item that runs once a second until
 * nothing is left to track or free. The tick also expires whatever is too old.
 */
#include <linux/irq_work.h>

#include "base/params.h"
#include "base/progress.h"
#include "base/task_callback.h"
#include "base/workqueue.h"
#include "compat/symbols.h"
#include "perf/deferred.h"
#include "perf/output.h"
#include "process/mm_hooks.h"
#include "process/rescan.h"
#include "process/watch.h"
#include "table/aging.h"
#include "table/daemon.h"
#include "table/fetch.h"
#include "table/read_pool.h"
#include "top/activation.h"
#include "unwind/rule_cache.h"

#define TICK HZ

/* Guards @running, so that no kick can queue the tick after exit. */
static DEFINE_RAW_SPINLOCK(running_lock);
static bool running;

/* Serialises turning tracking and the mm hooks on and off; guards self_at. */
static DEFINE_MUTEX(switch_lock);
static unsigned long self_at; /* jiffies when a process last unwound itself */

static atomic_t kicks, kicks_handled;
static bool stopping;
static unsigned long wanted_at; /* jiffies */

/* ftrace gives no notice, so it counts as a profiler while it takes stacks. */
static bool ftrace_is_on, saw_ftrace;
static unsigned long ftrace_at; /* jiffies */

static void tick(struct work_struct *work);
static DECLARE_DELAYED_WORK(tick_work, tick);

void sfu_activation_kick(void)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&running_lock, flags);
	if (running) {
		atomic_inc(&kicks);
		mod_delayed_work(sfu_workqueue, &tick_work, 0);
	}
	raw_spin_unlock_irqrestore(&running_lock, flags);
}

static void kick_from_irq_work(struct irq_work *work)
{
	sfu_activation_kick();
}

static DEFINE_IRQ_WORK(kick_irq_work, kick_from_irq_work);

void sfu_activation_saw_stack(void)
{
	if (READ_ONCE(saw_ftrace))
		return;
	WRITE_ONCE(saw_ftrace, true);
	if (!READ_ONCE(ftrace_is_on))
		irq_work_queue(&kick_irq_work);
}

void sfu_activation_saw_callchain(void)
{
	if (!sfu_task_is_watched(current))
		sfu_watch_widen();
	/* After a failure to switch on, the tick tries again by itself. */
	if (!delayed_work_pending(&tick_work))
		irq_work_queue(&kick_irq_work);
}

static int enable_mm_hooks(void)
{
	int err;

	if (sfu_mm_hooks_are_on())
		return 0;
	err = sfu_rule_caches_allocate();
	if (err)
		return err;
	err = sfu_mm_hooks_enable();
	if (err)
		sfu_rule_caches_free();
	return err;
}

static void disable_mm_hooks(void)
{
	if (!sfu_mm_hooks_are_on())
		return;
	sfu_mm_hooks_disable();
	sfu_rule_caches_free();
}

static void start_tracking(void)
{
	if (enable_mm_hooks())
		return;
	sfu_processes_start();
	sfu_output_start();
}

static void stop_tracking(void)
{
	sfu_output_stop();
	sfu_processes_stop();
}

static bool ftrace_wants_stacks(unsigned long grace)
{
	if (xchg(&saw_ftrace, false)) {
		ftrace_at = jiffies;
		WRITE_ONCE(ftrace_is_on, true);
	} else if (time_after(jiffies, ftrace_at + grace)) {
		WRITE_ONCE(ftrace_is_on, false);
	}
	return ftrace_is_on;
}

/* A profiler that opens now is either seen here, or sees that we are stopping. */
static void stop_unless_wanted(void)
{
	WRITE_ONCE(stopping, true);
	smp_mb(); /* pairs with sfu_activation_keep_on() */
	if (!sfu_callchain_buffers_exist())
		stop_tracking();
	smp_store_release(&stopping, false); /* after tracking is off */
}

bool sfu_activation_keep_on(void)
{
	WRITE_ONCE(wanted_at, jiffies);
	smp_mb(); /* pairs with stop_unless_wanted(), as does the acquire */
	return !smp_load_acquire(&stopping) && sfu_is_tracking();
}

static void release_hooks(unsigned long grace)
{
	/* Any process that is left unwinds itself, and still needs the hooks. */
	if (sfu_processes_count())
		self_at = jiffies;
	else if (!time_in_range(jiffies, self_at, self_at + grace))
		disable_mm_hooks();
}

/* Returns whether anyone collects stacks. */
static bool update_tracking(void)
{
	unsigned long grace =
		msecs_to_jiffies(READ_ONCE(sfu_params.idle_grace_ms));
	bool always_on = READ_ONCE(sfu_params.always_on);
	bool for_ftrace = ftrace_wants_stacks(grace);
	bool changed = sfu_watch_update(always_on || for_ftrace);
	bool wanted = always_on || sfu_callchain_buffers_exist();

	lockdep_assert_held(&switch_lock);
	if (wanted)
		WRITE_ONCE(wanted_at, jiffies);
	wanted |= for_ftrace;
	if (wanted && !sfu_is_tracking()) {
		start_tracking();
		changed = true;
	} else if (!wanted && sfu_is_tracking() &&
		   time_after(jiffies, READ_ONCE(wanted_at) + grace)) {
		stop_unless_wanted();
	}
	if (sfu_is_tracking())
		sfu_rescan_track_watched(changed);
	else
		release_hooks(grace);
	return wanted;
}

static void tick(struct work_struct *work)
{
	int handled = atomic_read(&kicks);
	/* A stack that ftrace takes just as it is given up sends no kick. */
	bool again = ftrace_is_on, idle;

	mutex_lock(&switch_lock);
	again |= update_tracking();
	mutex_unlock(&switch_lock);
	idle = !sfu_mm_hooks_are_on();
	sfu_task_callbacks_expire();
	sfu_read_pool_expire(idle);
	sfu_daemon_expire(idle);
	/* Go on after a stop, until RCU has let go of the last binary. */
	if (sfu_binaries_age(idle) || again || !sfu_deferred_release() || !idle)
		queue_delayed_work(sfu_workqueue, &tick_work, TICK);
	atomic_set_release(&kicks_handled, handled);
	sfu_progress_wake();
}

bool sfu_activation_is_settled(void)
{
	return atomic_read_acquire(&kicks_handled) == atomic_read(&kicks) &&
	       sfu_rescan_is_idle();
}

static bool is_in_sync(void)
{
	return sfu_daemon_is_attached() && sfu_activation_is_settled() &&
	       !sfu_fetches_count();
}

int sfu_activation_sync(unsigned int timeout_ms)
{
	long left = msecs_to_jiffies(timeout_ms);

	left = wait_event_interruptible_timeout(sfu_progress, is_in_sync(),
						left);
	if (left)
		return left < 0 ? -EINTR : 0;
	return sfu_daemon_is_attached() ? -ETIMEDOUT : -ENOTCONN;
}

int sfu_activation_track_self(void)
{
	int err = mutex_lock_killable(&switch_lock);
	bool was_idle = !sfu_mm_hooks_are_on();

	if (err)
		return err;
	err = enable_mm_hooks() ?: sfu_process_add_self();
	self_at = jiffies;
	mutex_unlock(&switch_lock);
	if (was_idle)
		sfu_activation_kick();
	return err;
}

static void set_running(bool value)
{
	raw_spin_lock_irq(&running_lock);
	WRITE_ONCE(running, value);
	raw_spin_unlock_irq(&running_lock);
}

int __init sfu_activation_init(void)
{
	int err = sfu_mm_hooks_init();

	if (err)
		return err;
	sfu_output_init();
	return 0;
}

void __init sfu_activation_start(void)
{
	set_running(true);
	sfu_activation_kick();
}

void sfu_activation_exit(void)
{
	set_running(false);
	irq_work_sync(&kick_irq_work);
	cancel_delayed_work_sync(&tick_work);
	if (sfu_is_tracking())
		stop_tracking();
	disable_mm_hooks();
	sfu_output_exit();
	sfu_mm_hooks_exit();
}
