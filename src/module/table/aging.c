// SPDX-License-Identifier: GPL-2.0-only
#include <linux/percpu.h>
#include <linux/sched.h>

#include "table/aging.h"
#include "table/resident.h"

/* An unused binary is kept, since short-lived programs tend to run again. */
#define MAX_UNUSED_AGE (120 * HZ)
#define MANY_BINARIES 16384
#define MANY_CUTS 1000

/* Returns false if @binary is left, and a later call may free it. */
static bool try_to_free(struct sfu_binary *binary, bool even_pinned)
{
	bool done = true;

	spin_lock(&sfu_binaries_lock);
	if (even_pinned || !sfu_resident_is_last_pin(binary)) {
		done = !atomic_cmpxchg(&binary->users, 0, -1);
		if (done) {
			sfu_resident_drop(binary);
			sfu_binary_destroy(binary);
		}
	}
	spin_unlock(&sfu_binaries_lock);
	return done;
}

static void note_use(struct sfu_binary *binary)
{
	if (READ_ONCE(binary->used)) {
		binary->used_at = jiffies;
		spin_lock(&sfu_binaries_lock);
		sfu_resident_touch(binary);
		spin_unlock(&sfu_binaries_lock);
	}
	if (!binary->many_cuts && atomic_long_read(&binary->cuts) > MANY_CUTS)
		/* Release, so that a walk finds the counters zeroed. */
		smp_store_release(&binary->many_cuts,
				  alloc_percpu(unsigned long));
}

bool sfu_binaries_age(bool idle)
{
	struct sfu_binary *binary;
	unsigned long serial = 0;
	bool some_left = false;

	while ((binary = sfu_binary_after(serial))) {
		bool is_old;

		serial = binary->serial;
		note_use(binary);
		is_old = sfu_binaries_count() > MANY_BINARIES ||
			 time_after(jiffies, binary->used_at + MAX_UNUSED_AGE);
		if (atomic_read(&binary->users) || !(idle || is_old) ||
		    !try_to_free(binary, false))
			some_left = true;
		cond_resched();
	}
	sfu_resident_enforce_budget();
	return some_left;
}

void sfu_binaries_exit(void)
{
	struct sfu_binary *binary;
	unsigned long serial = 0;

	while ((binary = sfu_binary_after(serial))) {
		serial = binary->serial;
		WARN_ON(!try_to_free(binary, true));
		cond_resched();
	}
}
