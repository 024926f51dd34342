// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hash.h>
#include <linux/module.h>

#include "base/task_callback.h"
#include "compat/compat.h"
#include "compat/symbols.h"

#define HASH_SIZE_BITS 9
#define MAX_PROBES 8
#define MAX_AGE HZ

struct task_callback {
	struct callback_head work;
	/* NULL if free. No reference: a task runs its work before it exits. */
	struct task_struct *task;
	void (*function)(void);
	unsigned long queued_at; /* jiffies */
};

static DEFINE_RAW_SPINLOCK(callbacks_lock); /* guards callbacks[] */
static struct task_callback callbacks[(1 << HASH_SIZE_BITS) + MAX_PROBES];

static void run_callback(struct callback_head *work)
{
	struct task_callback *callback =
		container_of(work, struct task_callback, work);
	void (*function)(void);

	raw_spin_lock_irq(&callbacks_lock);
	function = callback->function;
	callback->task = NULL;
	raw_spin_unlock_irq(&callbacks_lock);

	if (current->mm && !(current->flags & PF_EXITING))
		function();
	module_put(THIS_MODULE);
}

/* Returns the entry that has @function queued for this task, or a free one. */
static struct task_callback *find_callback(void (*function)(void))
{
	struct task_callback *callback =
		&callbacks[hash_ptr(current, HASH_SIZE_BITS)];
	struct task_callback *end = callback + MAX_PROBES, *unused = NULL;

	for (; callback < end; callback++) {
		if (callback->task == current && callback->function == function)
			return callback;
		if (!callback->task)
			unused = callback;
	}
	return unused;
}

static bool add_callback(struct task_callback *callback, void (*function)(void))
{
	if (!try_module_get(THIS_MODULE))
		return false;
	init_task_work(&callback->work, run_callback);
	if (sfu_task_work_add(&callback->work)) {
		module_put(THIS_MODULE);
		return false;
	}
	callback->task = current;
	callback->function = function;
	callback->queued_at = jiffies;
	return true;
}

bool sfu_task_callback_queue(void (*function)(void))
{
	struct task_callback *callback;
	unsigned long flags;
	bool queued;

	if (current->flags & SFU_PF_NO_USER_CODE)
		return false;
	raw_spin_lock_irqsave(&callbacks_lock, flags);
	callback = find_callback(function);
	queued = callback &&
		 (callback->task || add_callback(callback, function));
	raw_spin_unlock_irqrestore(&callbacks_lock, flags);
	return queued;
}

/* Cancelling is safe: a walk that finds the work undone asks for it again. */
void sfu_task_callbacks_expire(void)
{
	struct task_callback *callback;

	for (callback = callbacks; callback < callbacks + ARRAY_SIZE(callbacks);
	     callback++) {
		if (!READ_ONCE(callback->task))
			continue;
		raw_spin_lock_irq(&callbacks_lock);
		if (callback->task &&
		    time_after(jiffies, callback->queued_at + MAX_AGE) &&
		    sfu_task_work_cancel(callback->task, &callback->work)) {
			callback->task = NULL;
			module_put(THIS_MODULE);
		}
		raw_spin_unlock_irq(&callbacks_lock);
	}
}
