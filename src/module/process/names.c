// SPDX-License-Identifier: GPL-2.0-only
#include <linux/uaccess.h>

#include "process/names.h"

unsigned int sfu_names_reader __read_mostly;

/* Guards these, changes of sfu_names_reader, and taking names from sets. */
static DEFINE_MUTEX(reader_lock);
static struct file *reader;
static struct sfu_name_set *last_set; /* held, so that the reader can refuse it */

static const struct sfu_name_descriptor *
descriptor_of(const struct sfu_binary *binary)
{
	const struct sfu_table *table =
		binary ? rcu_dereference(binary->table) : NULL;

	return table && table->names.kind ? &table->names : NULL;
}

bool sfu_names_are_wanted(const struct sfu_binary *binary)
{
	bool wanted;

	rcu_read_lock();
	wanted = sfu_names_are_on() && descriptor_of(binary);
	rcu_read_unlock();
	return wanted;
}

static bool find_runtime(struct sfu_process *process,
			 struct sfu_named_runtime *runtime)
{
	const struct sfu_range all = { 0, ULONG_MAX };
	const struct sfu_name_descriptor *descriptor = NULL;
	const struct sfu_code_map *map;
	struct sfu_code_range range;

	rcu_read_lock();
	map = rcu_dereference(process->map);
	sfu_for_each_code_range(range, map, &all) {
		descriptor = descriptor_of(range.binary);
		if (descriptor) {
			runtime->descriptor = *descriptor;
			runtime->bias = range.bias;
			break;
		}
	}
	rcu_read_unlock();
	return descriptor;
}

void sfu_names_update(struct sfu_process *process)
{
	unsigned int wanted = READ_ONCE(sfu_names_reader);
	struct sfu_name_set *old, *set = NULL;
	struct sfu_named_runtime runtime;

	if (!wanted && !rcu_access_pointer(process->names))
		return;
	mutex_lock(&process->lock);
	wanted = READ_ONCE(sfu_names_reader);
	old = rcu_dereference_protected(process->names,
					lockdep_is_held(&process->lock));
	if (!old || old->reader != wanted) {
		if (wanted && find_runtime(process, &runtime))
			set = sfu_name_set_create(&runtime, wanted);
		rcu_assign_pointer(process->names, set);
		sfu_name_set_put(old);
	}
	mutex_unlock(&process->lock);
}

int sfu_names_attach(struct file *device)
{
	static unsigned int last_number;

	if (!mutex_trylock(&reader_lock))
		return -EBUSY;
	if (reader) {
		device = NULL;
	} else {
		WRITE_ONCE(reader, device);
		last_number = last_number + 1 ?: 1;
		WRITE_ONCE(sfu_names_reader, last_number);
	}
	mutex_unlock(&reader_lock);
	return device ? 0 : -EBUSY;
}

bool sfu_names_detach(struct file *device)
{
	if (READ_ONCE(reader) != device)
		return false;
	mutex_lock(&reader_lock);
	WRITE_ONCE(sfu_names_reader, 0);
	/* After this, no walk can make a set pending. */
	synchronize_rcu();
	do
		sfu_name_set_put(last_set);
	while ((last_set = sfu_name_set_next(false)));
	WRITE_ONCE(reader, NULL);
	mutex_unlock(&reader_lock);
	return true;
}

static int take_names(struct sfu_names_request *request)
{
	int count = 0;

	if (request->flags && last_set)
		WRITE_ONCE(last_set->refused, true);
	while (!count) {
		sfu_name_set_put(last_set);
		last_set = sfu_name_set_next(true);
		if (!last_set)
			return -EINTR;
		if (!last_set->refused)
			count = sfu_name_set_take(
				last_set, u64_to_user_ptr(request->names),
				min_t(u32, request->count,
				      SFU_NAME_QUEUE_LENGTH));
		cond_resched();
	}
	if (count < 0)
		return count;
	request->count = count;
	request->flags = last_set->is_started ? 0 : SFU_NAMES_FIRST;
	request->pid = READ_ONCE(last_set->pid);
	request->owner = READ_ONCE(last_set->owner);
	last_set->is_started = true;
	return 0;
}

int sfu_names_take(struct file *device, struct sfu_names_request *request)
{
	int err;

	if (READ_ONCE(reader) != device)
		return -ENOTCONN;
	if (!request->count || request->flags & ~SFU_NAMES_REFUSE)
		return -EINVAL;
	if (mutex_lock_interruptible(&reader_lock))
		return -EINTR;
	err = take_names(request);
	mutex_unlock(&reader_lock);
	return err;
}
