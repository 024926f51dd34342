// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "base/progress.h"
#include "compat/compat.h"

DECLARE_WAIT_QUEUE_HEAD(sfu_progress);

void sfu_progress_wake(void)
{
	if (wq_has_sleeper(&sfu_progress))
		wake_up_all(&sfu_progress);
}

/* With an hrtimer, since a jiffy can be as long as all of others_wait_ms. */
bool sfu_wait_until(struct wait_queue_head *queue, bool (*done)(void *argument),
		    void *argument, ktime_t deadline)
{
	DEFINE_WAIT(wait);
	bool finished;

	for (;;) {
		prepare_to_wait(queue, &wait,
				TASK_KILLABLE | TASK_NOLOAD | TASK_FREEZABLE);
		finished = done(argument) || fatal_signal_pending(current);
		if (finished || ktime_get() >= deadline)
			break;
		sfu_schedule_freezable(&deadline);
	}
	finish_wait(queue, &wait);
	return finished;
}
