/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gives older kernels the names that newer ones have, as far as the module uses
 * them. Kbuild puts this before every file.
 */
#ifndef _SFU_BACKPORTS_H
#define _SFU_BACKPORTS_H

/* 5.11 */
#ifndef SFU_HAVE_FTRACE_REGS
#define ftrace_regs pt_regs
#define ftrace_get_regs(fregs) (fregs)
#endif

/* 5.11 */
#ifndef SFU_HAVE_IRQ_WORK_INIT_HARD
#define IRQ_WORK_INIT_HARD(function)                                 \
	((struct irq_work){ .flags = ATOMIC_INIT(IRQ_WORK_HARD_IRQ), \
			    .func = (function) })
#endif

/*
 * Modules could not link with set_active_memcg() at first. This one is only for
 * process context.
 */
#if defined(CONFIG_MEMCG) && !defined(SFU_HAVE_INT_ACTIVE_MEMCG)
#include <linux/sched/mm.h>

static inline struct mem_cgroup *sfu_set_active_memcg(struct mem_cgroup *memcg)
{
	swap(current->active_memcg, memcg);
	return memcg;
}

#define set_active_memcg sfu_set_active_memcg
#endif

/* 5.14 */
#ifndef SFU_HAVE_TASK_IS_RUNNING
#define task_is_running(task) (READ_ONCE((task)->state) == TASK_RUNNING)
#endif

/* 5.14 */
#ifndef SFU_HAVE_VMA_LOOKUP
#include <linux/mm.h>

static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm,
						unsigned long address)
{
	return find_vma_intersection(mm, address, address + 1);
}
#endif

/* 5.16 */
#if defined(CONFIG_ARM64) && !defined(SFU_HAVE_SVE_VL_ACCESSOR)
#define thread_get_sve_vl(thread) ((thread)->sve_vl)
#endif

/* 5.17 */
#ifndef SFU_HAVE_FUSE_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif

/* 6.1. Before it, sfu_schedule_freezable() does the work. */
#ifndef SFU_HAVE_TASK_FREEZABLE
#define TASK_FREEZABLE 0
#endif

/* 6.1. Like the real one, this keeps its place by address. */
#ifndef SFU_HAVE_VMA_ITERATOR
#include <linux/mm.h>

struct vma_iterator {
	struct mm_struct *mm;
	unsigned long next;
};

#define VMA_ITERATOR(name, mm, start) struct vma_iterator name = { mm, start }

static inline struct vm_area_struct *vma_find(struct vma_iterator *vmas,
					      unsigned long end)
{
	struct vm_area_struct *vma = NULL;

	if (vmas->next < end)
		vma = find_vma_intersection(vmas->mm, vmas->next, end);
	if (vma)
		vmas->next = vma->vm_end;
	return vma;
}

#define for_each_vma_range(vmas, vma, end) \
	while (((vma) = vma_find(&(vmas), end)))
#define for_each_vma(vmas, vma) for_each_vma_range(vmas, vma, ULONG_MAX)
#endif

#endif /* _SFU_BACKPORTS_H */
