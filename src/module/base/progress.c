// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "base/progress.h"

DECLARE_WAIT_QUEUE_HEAD(sfu_progress);

void sfu_progress_wake(void)
{
	wake_up_all(&sfu_progress);
}

bool sfu_progress_wait(bool (*done)(void *argument), void *argument,
		       long timeout)
{
	DEFINE_WAIT(wait);
	bool finished;

	for (;;) {
		prepare_to_wait(&sfu_progress, &wait,
				TASK_KILLABLE | TASK_FREEZABLE);
		finished = done(argument) || fatal_signal_pending(current);
		if (finished || timeout <= 0)
			break;
		timeout = schedule_timeout(timeout);
	}
	finish_wait(&sfu_progress, &wait);
	return finished;
}
