// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/sched/task_stack.h>

#include <asm/syscall.h>

#include "base/task_callback.h"
#include "compat/hook.h"
#include "compat/profilers.h"
#include "process/mm_hooks.h"
#include "process/rescan.h"
#include "process/update.h"
#include "process/watch.h"

/* ftrace turns preemption off if another tracer is on the same function. */
static bool may_allocate(void)
{
	return !IS_ENABLED(CONFIG_PREEMPT_RT) || preemptible();
}

static bool should_track(struct mm_struct *mm)
{
	return sfu_is_tracking() && mm == current->mm &&
	       sfu_task_is_watched(current);
}

static void update_later(struct sfu_process *process)
{
	if (process->mm != current->mm ||
	    !sfu_task_callback_queue(sfu_rescan_current))
		sfu_rescan_queue(process);
}

/* Atomic, under the mmap write lock. @vma is NULL for mremap(). */
static noinline void code_appeared(struct mm_struct *mm, unsigned long start,
				   unsigned long end,
				   struct vm_area_struct *vma)
{
	struct sfu_process *process = sfu_process_get(mm);

	if (!process) {
		if (!should_track(mm))
			return;
		if (may_allocate())
			process = sfu_process_get_or_add(current, GFP_ATOMIC);
	}
	if (!process) {
		sfu_task_callback_queue(sfu_rescan_current);
	} else if (vma && vma->vm_flags & VM_GROWSDOWN) {
		/* Older kernels grow a stack under the read lock. */
		set_bit(SFU_PROCESS_FULL_RESCAN, &process->flags);
		update_later(process);
	} else if (!vma || !may_allocate() ||
		   !sfu_process_add_vma(process, vma)) {
		sfu_process_mark_dirty(process, start, end);
		update_later(process);
	}
	sfu_process_put(process);
}

SFU_HANDLER(on_mmap)
{
	struct vm_area_struct *vma = (void *)sfu_hook_argument(fregs, 0);

	if (vma->vm_flags & VM_EXEC)
		code_appeared(vma->vm_mm, vma->vm_start, vma->vm_end, vma);
}

SFU_HANDLER(on_move)
{
	struct vm_area_struct **vma = (void *)sfu_hook_argument(fregs, 0);
	unsigned long start = sfu_hook_argument(fregs, 1);
	unsigned long size = sfu_hook_argument(fregs, 2);

	if ((*vma)->vm_flags & VM_EXEC)
		code_appeared((*vma)->vm_mm, start, start + size, NULL);
}

/* In task_work, as mremap() returns, unless a signal has changed the registers. */
static void after_mremap(void)
{
	struct pt_regs *regs = task_pt_regs(current);
	unsigned long arguments[6];
	struct sfu_range grown;

	syscall_get_arguments(current, regs, arguments);
	grown.start = syscall_get_return_value(current, regs);
	grown.end = grown.start + arguments[2];
	if (!grown.start || grown.start >= grown.end ||
	    !PAGE_ALIGNED(grown.start))
		grown = sfu_all_addresses;
	sfu_rescan_current_grown(&grown);
}

/* Growing a mapping in place passes neither hook above. */
SFU_HANDLER(on_mremap)
{
	const struct sfu_process *process;
	const struct sfu_code_map *map;
	struct sfu_code_range range;
	unsigned long arguments[6];

	rcu_read_lock();
	process = sfu_process_find(current->mm);
	map = process ? rcu_dereference(process->map) : NULL;
	syscall_get_arguments(current, task_pt_regs(current), arguments);
	if (map && arguments[2] > arguments[1] &&
	    sfu_code_map_find(map, arguments[0], &range))
		sfu_task_callback_queue(after_mremap);
	rcu_read_unlock();
}

static bool has_names(struct mm_struct *mm)
{
	const struct sfu_process *process = sfu_process_find(mm);

	return process && rcu_access_pointer(process->names);
}

SFU_HANDLER(on_fork)
{
	struct mm_struct *mm = (void *)sfu_hook_argument(fregs, 0);
	struct sfu_process *child;

	if (!sfu_is_tracking() || !may_allocate() || !sfu_child_is_watched())
		return;
	rcu_read_lock();
	child = sfu_process_fork(mm, (void *)sfu_hook_argument(fregs, 1));
	if (child && (child->nr_dirty || !rcu_access_pointer(child->map) ||
		      has_names(mm)))
		sfu_rescan_queue(child);
	rcu_read_unlock();
}

/* The time that a process has waited still counts after exec. */
static void carry_over_exec(const struct sfu_process *old)
{
	struct sfu_process *process;

	if (!current->in_execve || !atomic64_read(&old->waited_ns) ||
	    !current->mm || !may_allocate() || !should_track(current->mm))
		return;
	process = sfu_process_get_or_add(current, GFP_ATOMIC);
	if (process) {
		atomic64_set(&process->waited_ns,
			     atomic64_read(&old->waited_ns));
		WRITE_ONCE(process->waited_at, READ_ONCE(old->waited_at));
	}
	sfu_process_put(process);
}

SFU_HANDLER(on_exit)
{
	struct mm_struct *mm = (void *)sfu_hook_argument(fregs, 0);
	const struct sfu_process *process;

	rcu_read_lock();
	process = sfu_process_find(mm);
	if (process) {
		carry_over_exec(process);
		sfu_process_remove(mm);
	}
	rcu_read_unlock();
}

static struct sfu_hook hooks[] = {
	{ .function = "exit_mmap", .handler = on_exit },
	{ .function = "perf_event_mmap", .handler = on_mmap },
	{ .function = "copy_vma", .handler = on_move },
	{ .function = SFU_SYSCALL("mremap"), .handler = on_mremap },
	{ .function = "uprobe_dup_mmap", .handler = on_fork },
};

bool sfu_mm_hooks_are_on(void)
{
	return sfu_rescan_is_enabled();
}

int sfu_mm_hooks_enable(void)
{
	int err = sfu_hooks_enable(hooks, ARRAY_SIZE(hooks));

	if (err)
		return err;
	sfu_rescan_enable(true);
	return 0;
}

void sfu_mm_hooks_disable(void)
{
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
