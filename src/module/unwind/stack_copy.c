// SPDX-License-Identifier: GPL-2.0-only
#include <linux/nospec.h>
#include <linux/sched/mm.h>
#include <linux/uaccess.h>

#include "compat/compat.h"
#include "compat/thread.h"
#include "process/rescan.h"
#include "table/fetch.h"
#include "unwind/stack_copy.h"

/* A function may keep saved registers this far below the stack pointer. */
#define RED_ZONE 128

/*
 * The caller has checked the range. copy_from_user_nofault() would also check the
 * destination, for which some kernels take a lock if it is in vmalloc space.
 */
static bool read_user(void *to, u64 address, u32 size)
{
	unsigned long left;

	pagefault_disable();
	left = raw_copy_from_user(to, (const void __user *)address, size);
	pagefault_enable();
	return !left;
}

static u32 page_of(const struct sfu_stack_copy *copy, u64 offset)
{
	return (copy->start % SZ_4K + offset) / SZ_4K;
}

/*
 * The first thread's frames end at start_stack. The C libraries put any other
 * thread's control block just above its stack.
 */
static u32 stack_size(u64 start, u64 tag)
{
	u64 size = SFU_MAX_STACK_COPY;
	u8 byte;

	size = min(size, sfu_user_address_end() - start);
	size = min(size, current->mm->start_stack + sizeof(u64) - start);
	size = min(size, untagged_addr(sfu_thread_pointer()) - start);
	while (size && !read_user(&byte, tag + start + size - 1, 1))
		size -= min(size, (start + size - 1) % SZ_4K + 1);
	return size;
}

bool sfu_stack_copy_prepare(struct sfu_stack_copy *copy, u64 sp, u64 missed)
{
	struct sfu_process *process = sfu_process_find(current->mm);
	u64 plain = untagged_addr(sp);
	struct sfu_code_range range;

	/* In this order, as in sfu_env_open(). */
	if (!process || smp_load_acquire(&process->nr_dirty))
		return false;
	copy->map = sfu_dereference(process->map);
	if (!copy->map || !sfu_code_map_find(copy->map, missed, &range) ||
	    !range.binary)
		return false;
	/* The table may have come since the walk. */
	if (!sfu_fetch_hurry(range.binary) &&
	    !sfu_binary_has_table(range.binary))
		return false;
	if (plain < RED_ZONE || plain >= sfu_user_address_end())
		return false;
	copy->missed = range.binary;
	copy->start = plain - RED_ZONE;
	copy->size = stack_size(copy->start, sp - plain);
	copy->vector_length = sfu_vector_length();
	return copy->size;
}

/* A page that is not in memory may be an unused buffer, with frames above it. */
bool sfu_stack_copy_take(struct sfu_stack_copy *copy, u64 sp, u8 *bytes)
{
	u64 from = sp - RED_ZONE;
	u32 done, size;

	copy->bytes = bytes;
	copy->holes = 0;
	for (done = 0; done < copy->size; done += size) {
		size = min_t(u32, copy->size - done,
			     SZ_4K - (from + done) % SZ_4K);
		if (!read_user(bytes + done, from + done, size))
			copy->holes |= BIT(page_of(copy, done));
	}
	return sfu_code_map_hold(copy->map);
}

/* An evicted table can be fetched again only through a process that maps its file. */
bool sfu_stack_copy_request_table(struct sfu_stack_copy *copy,
				  struct task_struct *task)
{
	struct sfu_process *process;
	struct mm_struct *mm;
	bool may_come;

	if (sfu_fetch_hurry(copy->missed) ||
	    rcu_access_pointer(copy->missed->table))
		return true;
	mm = task ? get_task_mm(task) : NULL;
	if (!mm)
		return false;
	rcu_read_lock();
	process = sfu_process_find(mm);
	may_come = process && sfu_rescan_request_table(process, copy->missed);
	rcu_read_unlock();
	mmput_async(mm);
	return may_come;
}

bool sfu_stack_copy_read(const struct sfu_stack_copy *copy, u64 address,
			 u64 *word)
{
	u64 offset = address - copy->start;

	if (offset >= copy->size || copy->size - offset < sizeof(*word) ||
	    copy->holes & (BIT(page_of(copy, offset)) |
			   BIT(page_of(copy, offset + sizeof(*word) - 1))))
		return false;
	offset = array_index_nospec(offset, copy->size);
	memcpy(word, copy->bytes + offset, sizeof(*word));
	return true;
}
