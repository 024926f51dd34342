// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hashtable.h>
#include <linux/mm.h>

#include "base/task_callback.h"
#include "compat/hook.h"
#include "process/mm_hooks.h"
#include "process/rescan.h"
#include "process/text_copy.h"
#include "table/fetch.h"

static bool hooks_on;

/*
 * Does the code map already show @vma, with no table still to wait for? A JIT
 * calls mprotect() on the same code all the time, and must not pay for an update.
 */
static bool is_up_to_date(struct sfu_process *process,
			  struct vm_area_struct *vma)
{
	const struct sfu_code_map *map = rcu_dereference(process->map);
	struct sfu_code_range range;
	struct sfu_binary *binary;
	struct sfu_binary_key key;

	if (!map || process->nr_dirty ||
	    !sfu_code_map_find(map, vma->vm_start, &range) ||
	    range.end < vma->vm_end || range.bias != sfu_vma_bias(vma))
		return false;
	binary = range.binary;
	if (!sfu_vma_has_binary(vma))
		return !binary && !sfu_text_copy_source(vma);
	if (!binary || !vma->vm_file)
		return false;
	sfu_binary_key_of(file_inode(vma->vm_file), &key);
	return hash_hashed(&binary->by_key) &&
	       !memcmp(&key, &binary->key, sizeof(key)) &&
	       !sfu_binary_is_fetching(binary) &&
	       (sfu_binary_has_table(binary) ||
		sfu_fetch_end_reason(binary) == SFU_END_NO_TABLE);
}

/*
 * Atomic, under the mmap write lock. A hook cannot sleep, so it only marks the
 * range dirty and leaves the update for later. @vma is NULL for mremap().
 */
static noinline void code_appeared(struct mm_struct *mm, unsigned long start,
				   unsigned long end,
				   struct vm_area_struct *vma)
{
	struct sfu_process *process;

	rcu_read_lock();
	process = sfu_process_find(mm);
	if (process ? !vma || !is_up_to_date(process, vma) : sfu_is_tracking()) {
		if (process)
			sfu_process_mark_dirty(process, start, end);
		if ((mm != current->mm ||
		     !sfu_task_callback_queue(sfu_rescan_current)) &&
		    process)
			sfu_rescan_queue(process);
	}
	rcu_read_unlock();
}

SFU_HANDLER(on_mmap)
{
	struct vm_area_struct *vma = (void *)sfu_hook_argument(fregs, 0);

	if (vma->vm_flags & VM_EXEC)
		code_appeared(vma->vm_mm, vma->vm_start, vma->vm_end, vma);
}

SFU_HANDLER(on_mremap)
{
	struct vm_area_struct **vma = (void *)sfu_hook_argument(fregs, 0);
	unsigned long start = sfu_hook_argument(fregs, 1);
	unsigned long size = sfu_hook_argument(fregs, 2);

	if ((*vma)->vm_flags & VM_EXEC)
		code_appeared((*vma)->vm_mm, start, start + size, NULL);
}

SFU_HANDLER(on_fork)
{
	struct mm_struct *child_mm = (void *)sfu_hook_argument(fregs, 1);
	struct sfu_process *child;

	if (!sfu_is_tracking())
		return;
	rcu_read_lock();
	sfu_process_fork((void *)sfu_hook_argument(fregs, 0), child_mm);
	child = sfu_process_find(child_mm);
	if (child && (child->nr_dirty || !rcu_access_pointer(child->map)))
		sfu_rescan_queue(child);
	rcu_read_unlock();
}

SFU_HANDLER(on_exit)
{
	struct mm_struct *mm = (void *)sfu_hook_argument(fregs, 0);

	rcu_read_lock();
	if (sfu_process_find(mm))
		sfu_process_remove(mm);
	rcu_read_unlock();
}

static struct sfu_hook hooks[] = {
	{ .function = "exit_mmap", .handler = on_exit },
	{ .function = "perf_event_mmap", .handler = on_mmap },
	{ .function = "copy_vma", .handler = on_mremap },
	{ .function = "uprobe_dup_mmap", .handler = on_fork },
};

bool sfu_mm_hooks_are_on(void)
{
	return READ_ONCE(hooks_on);
}

int sfu_mm_hooks_enable(void)
{
	int err = sfu_hooks_enable(hooks, ARRAY_SIZE(hooks));

	if (err)
		return err;
	sfu_rescan_enable(true);
	WRITE_ONCE(hooks_on, true);
	return 0;
}

void sfu_mm_hooks_disable(void)
{
	WRITE_ONCE(hooks_on, false);
	sfu_rescan_enable(false);
	sfu_processes_clear();
	sfu_hooks_disable(hooks, ARRAY_SIZE(hooks));
	sfu_rescan_drain();
}

int __init sfu_mm_hooks_init(void)
{
	return sfu_hooks_prepare(hooks, ARRAY_SIZE(hooks));
}

void sfu_mm_hooks_exit(void)
{
	sfu_hooks_release(hooks, ARRAY_SIZE(hooks));
}
