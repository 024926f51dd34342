// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>

#include "table/aging.h"
#include "table/resident.h"

/* An unused binary is kept, since short-lived programs tend to run again. */
#define MAX_UNUSED_AGE (120 * HZ)
#define MANY_BINARIES 16384

static void free_binary(struct sfu_binary *binary)
{
	sfu_resident_drop(binary);
	sfu_binary_destroy(binary);
}

bool sfu_binaries_age(bool idle)
{
	struct sfu_binary *binary;
	unsigned long serial = 0;
	bool some_left = false;

	mutex_lock(&sfu_binaries_lock);
	while ((binary = sfu_binary_after(serial))) {
		serial = binary->serial;
		if (READ_ONCE(binary->used)) {
			WRITE_ONCE(binary->used, false);
			binary->used_at = jiffies;
		}
		if (sfu_state_is_pinned(binary->state))
			continue;
		if (!atomic_read_acquire(&binary->users) &&
		    (idle || sfu_binaries_count() > MANY_BINARIES ||
		     time_after(jiffies, binary->used_at + MAX_UNUSED_AGE)))
			free_binary(binary);
		else
			some_left = true;
		cond_resched();
	}
	sfu_resident_enforce_budget();
	mutex_unlock(&sfu_binaries_lock);
	return some_left;
}

void sfu_binaries_exit(void)
{
	struct sfu_binary *binary;

	mutex_lock(&sfu_binaries_lock);
	while ((binary = sfu_binary_after(0))) {
		WARN_ON(atomic_read(&binary->users));
		free_binary(binary);
	}
	mutex_unlock(&sfu_binaries_lock);
}
