// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hash.h>
#include <linux/module.h>

#include "base/task_callback.h"
#include "compat/compat.h"
#include "compat/symbols.h"

#define HASH_SIZE_BITS 6
#define BUCKET_SIZE 12
#define MAX_AGE HZ

struct task_callback {
	struct callback_head work;
	/* NULL if free. No reference: a task runs its work before it exits. */
	struct task_struct *task;
	void (*function)(void);
	unsigned long queued_at; /* jiffies */
};

struct bucket {
	raw_spinlock_t lock; /* guards callbacks[] */
	struct task_callback callbacks[BUCKET_SIZE];
} ____cacheline_aligned;

static struct bucket buckets[1 << HASH_SIZE_BITS];

#define for_each_callback(callback, bucket)  \
	for (callback = (bucket)->callbacks; \
	     callback < (bucket)->callbacks + BUCKET_SIZE; callback++)

static struct bucket *current_bucket(void)
{
	return &buckets[hash_ptr(current, HASH_SIZE_BITS)];
}

static void run_callback(struct callback_head *work)
{
	struct task_callback *callback =
		container_of(work, struct task_callback, work);
	struct bucket *bucket = current_bucket();
	void (*function)(void);

	raw_spin_lock(&bucket->lock);
	function = callback->function;
	callback->task = NULL;
	raw_spin_unlock(&bucket->lock);

	if (current->mm && !(current->flags & PF_EXITING))
		function();
	module_put(THIS_MODULE);
}

/* Returns the entry that has @function queued for this task, or a free one. */
static struct task_callback *find_callback(struct bucket *bucket,
					   void (*function)(void))
{
	struct task_callback *callback, *unused = NULL;

	for_each_callback(callback, bucket) {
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
	struct bucket *bucket = current_bucket();
	struct task_callback *callback;
	bool queued;

	if (current->flags & SFU_PF_NO_USER_CODE)
		return false;
	raw_spin_lock(&bucket->lock);
	callback = find_callback(bucket, function);
	queued = callback &&
		 (callback->task || add_callback(callback, function));
	raw_spin_unlock(&bucket->lock);
	return queued;
}

/* Cancelling is safe: a walk that finds the work undone asks for it again. */
void sfu_task_callbacks_expire(void)
{
	struct task_callback *callback;
	struct bucket *bucket;

	for (bucket = buckets; bucket < buckets + ARRAY_SIZE(buckets);
	     bucket++) {
		raw_spin_lock(&bucket->lock);
		for_each_callback(callback, bucket) {
			if (callback->task &&
			    time_after(jiffies, callback->queued_at + MAX_AGE) &&
			    sfu_task_work_cancel(callback->task,
						 &callback->work)) {
				callback->task = NULL;
				module_put(THIS_MODULE);
			}
		}
		raw_spin_unlock(&bucket->lock);
	}
}

void __init sfu_task_callbacks_init(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(buckets); i++)
		raw_spin_lock_init(&buckets[i].lock);
}
