// SPDX-License-Identifier: GPL-2.0-only
#include "compat/symbols.h"
#include "demand.h"
#include "errand.h"
#include "module.h"
#include "track.h"

#define SLOT_BITS 9
#define SLOTS_TRIED 8
#define MAX_AGE HZ

struct errand {
	struct callback_head work;
	struct task_struct *task; /* NULL if free; cannot exit before it runs */
	unsigned long queued_at;
	unsigned int errands;
};

static DEFINE_RAW_SPINLOCK(slots_lock); /* guards slots */
static struct errand slots[(1 << SLOT_BITS) + SLOTS_TRIED];

static void run_errands(struct callback_head *work)
{
	struct errand *slot = container_of(work, struct errand, work);
	unsigned int errands;

	raw_spin_lock_irq(&slots_lock);
	errands = slot->errands;
	slot->task = NULL;
	raw_spin_unlock_irq(&slots_lock);

	if (current->mm && !(current->flags & PF_EXITING)) {
		if (errands & SFU_ERRAND_PROFILE)
			sfu_demand_errand();
		if (errands & SFU_ERRAND_MAP)
			sfu_track_errand();
	}
	module_put(THIS_MODULE);
}

/* The task's own slot, or else a free one. */
static struct errand *find_slot(void)
{
	struct errand *slot = &slots[hash_ptr(current, SLOT_BITS)];
	struct errand *end = slot + SLOTS_TRIED, *unused = NULL;

	for (; slot < end; slot++) {
		if (slot->task == current)
			return slot;
		if (!slot->task)
			unused = slot;
	}
	return unused;
}

static bool claim(struct errand *slot)
{
	if (!try_module_get(THIS_MODULE))
		return false;
	init_task_work(&slot->work, run_errands);
	if (sfu_task_work_add(&slot->work)) {
		module_put(THIS_MODULE);
		return false;
	}
	slot->task = current;
	slot->queued_at = jiffies;
	slot->errands = 0;
	return true;
}

bool sfu_errand_queue(unsigned int errands)
{
	struct errand *slot;
	unsigned long flags;
	bool queued;

	if (current->flags & SFU_PF_NO_USER_CODE)
		return false;
	raw_spin_lock_irqsave(&slots_lock, flags);
	slot = find_slot();
	queued = slot && (slot->task || claim(slot));
	if (queued)
		slot->errands |= errands;
	raw_spin_unlock_irqrestore(&slots_lock, flags);
	return queued;
}

/* Nothing is lost: the first walk that misses something asks for it. */
void sfu_errands_expire(void)
{
	struct errand *slot;

	for (slot = slots; slot < slots + ARRAY_SIZE(slots); slot++) {
		if (!READ_ONCE(slot->task))
			continue;
		raw_spin_lock_irq(&slots_lock);
		if (slot->task &&
		    time_after(jiffies, slot->queued_at + MAX_AGE) &&
		    sfu_task_work_cancel(slot->task, &slot->work)) {
			slot->task = NULL;
			module_put(THIS_MODULE);
		}
		raw_spin_unlock_irq(&slots_lock);
	}
}
