// SPDX-License-Identifier: GPL-2.0-only
#include <linux/irq_work.h>

#include "compat/hook.h"
#include "compat/symbols.h"
#include "demand.h"
#include "errand.h"
#include "output.h"
#include "request.h"
#include "track.h"
#include "wait.h"

#define TICK HZ

static DEFINE_RAW_SPINLOCK(running_lock); /* guards running, against exit */
static bool running;

static DEFINE_MUTEX(switch_lock); /* guards hooking, unhooking and self_at */
static unsigned long self_at; /* jiffies */

static atomic_t pokes, pokes_handled;
static bool saw_stack; /* since the last tick */
static bool stopping;
static unsigned long started_at, wanted_at; /* jiffies */

static void tick(struct work_struct *work);
static DECLARE_DELAYED_WORK(tick_work, tick);

void sfu_demand_poke(void)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&running_lock, flags);
	if (running) {
		atomic_inc(&pokes);
		mod_delayed_work(sfu_workqueue, &tick_work, 0);
	}
	raw_spin_unlock_irqrestore(&running_lock, flags);
}

bool sfu_demand_is_changing(void)
{
	return atomic_read_acquire(&pokes_handled) != atomic_read(&pokes);
}

static void poke_from_irq_work(struct irq_work *work)
{
	sfu_demand_poke();
}

static DEFINE_IRQ_WORK(poke_irq_work, poke_from_irq_work);

void sfu_demand_saw_stack(void)
{
	if (READ_ONCE(saw_stack))
		return;
	WRITE_ONCE(saw_stack, true);
	if (!sfu_is_tracking())
		irq_work_queue(&poke_irq_work);
}

static void start_tracking(void)
{
	WRITE_ONCE(started_at, jiffies);
	if (sfu_track_hook())
		return;
	sfu_track_everyone();
	sfu_output_start();
}

static void stop_tracking(void)
{
	sfu_output_stop();
	sfu_spaces_stop();
}

static bool is_wanted(void)
{
	bool saw = READ_ONCE(saw_stack);

	if (saw)
		WRITE_ONCE(saw_stack, false);
	return saw || READ_ONCE(sfu_params.always_on) ||
	       sfu_callchain_buffers_exist();
}

/* A profiler that opens now is either seen here, or sees that we are stopping. */
static void stop_unless_wanted(void)
{
	WRITE_ONCE(stopping, true);
	smp_mb(); /* pairs with sfu_demand_errand() */
	if (!sfu_callchain_buffers_exist())
		stop_tracking();
	smp_store_release(&stopping, false); /* after tracking is off */
}

static void follow_demand(void)
{
	unsigned long grace =
		msecs_to_jiffies(READ_ONCE(sfu_params.idle_grace_ms));

	lockdep_assert_held(&switch_lock);
	if (is_wanted()) {
		WRITE_ONCE(wanted_at, jiffies);
		if (!sfu_is_tracking())
			start_tracking();
	} else if (sfu_is_tracking() &&
		   time_after(jiffies, READ_ONCE(wanted_at) + grace)) {
		stop_unless_wanted();
	}
	if (sfu_is_tracking())
		return;
	/* What spaces are left are of processes that unwind themselves. */
	if (sfu_spaces_count())
		self_at = jiffies;
	else if (!time_in_range(jiffies, self_at, self_at + grace))
		sfu_track_unhook();
}

static void tick(struct work_struct *work)
{
	int handled = atomic_read(&pokes);
	bool idle;

	mutex_lock(&switch_lock);
	follow_demand();
	mutex_unlock(&switch_lock);
	idle = !sfu_track_is_hooked();
	if (sfu_is_tracking())
		sfu_track_tick();
	sfu_errands_expire();
	sfu_jobs_expire(idle);
	sfu_requests_expire(idle);
	/* Records lose their last users a grace period or two after a stop. */
	if (sfu_files_age(idle) || sfu_is_tracking() || !sfu_output_release() ||
	    !idle)
		queue_delayed_work(sfu_workqueue, &tick_work, TICK);
	atomic_set_release(&pokes_handled, handled);
	sfu_wait_wake();
}

void sfu_demand_errand(void)
{
	unsigned long since = READ_ONCE(started_at);

	/* The caller may have been refused, after the hook had run. */
	if (!sfu_callchain_buffers_exist())
		return;
	WRITE_ONCE(wanted_at, jiffies);
	smp_mb(); /* pairs with stop_unless_wanted(), as does the acquire */
	if (smp_load_acquire(&stopping) || !sfu_is_tracking()) {
		since = jiffies;
		sfu_demand_poke();
	}
	sfu_wait_for_start(
		since + msecs_to_jiffies(READ_ONCE(sfu_params.start_wait_ms)));
}

int sfu_demand_self(void)
{
	int err = mutex_lock_killable(&switch_lock);
	bool was_idle = !sfu_track_is_hooked();

	if (err)
		return err;
	err = sfu_track_hook() ?: sfu_space_add_self();
	self_at = jiffies;
	mutex_unlock(&switch_lock);
	if (was_idle)
		sfu_demand_poke();
	return err;
}

/* Every user of stacks comes here first, but under locks and unchecked. */
SFU_HANDLER(on_new_collector)
{
	if (READ_ONCE(running))
		sfu_errand_queue(SFU_ERRAND_PROFILE);
}

static struct sfu_hook hook = { .function = "get_callchain_buffers",
				.handler = on_new_collector };

static void set_running(bool value)
{
	raw_spin_lock_irq(&running_lock);
	WRITE_ONCE(running, value);
	raw_spin_unlock_irq(&running_lock);
}

int __init sfu_demand_init(void)
{
	int err = sfu_track_init();

	if (err)
		return err;
	err = sfu_hooks_prepare(&hook, 1) ?: sfu_hooks_enable(&hook, 1);
	if (err) {
		sfu_hooks_release(&hook, 1);
		sfu_track_exit();
		return err;
	}
	sfu_output_init();
	return 0;
}

/* For a profiler that is older than the module, insmod does the waiting. */
void __init sfu_demand_start(void)
{
	set_running(true);
	sfu_demand_poke();
	sfu_wait_for_start(jiffies + msecs_to_jiffies(sfu_params.start_wait_ms));
}

void sfu_demand_exit(void)
{
	set_running(false);
	sfu_hooks_release(&hook, 1);
	irq_work_sync(&poke_irq_work);
	cancel_delayed_work_sync(&tick_work);
	if (sfu_is_tracking())
		stop_tracking();
	sfu_track_unhook();
	sfu_output_exit();
	sfu_track_exit();
}
