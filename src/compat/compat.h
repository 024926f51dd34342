/* SPDX-License-Identifier: GPL-2.0-only */
/* One spelling for what differs between kernels and architectures. */
#ifndef _SFU_COMPAT_H
#define _SFU_COMPAT_H

#include <linux/freezer.h>
#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>

#include <asm/sigcontext.h>

/* Threads that never run user code. PF_USER_WORKER came with 6.4. */
#ifdef SFU_HAVE_USER_WORKER
#define SFU_PF_NO_USER_CODE (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)
#else
#define SFU_PF_NO_USER_CODE (PF_KTHREAD | PF_IO_WORKER)
#endif

/* schedule_hrtimeout(), for a task whose state includes TASK_FREEZABLE. */
static inline void sfu_schedule_freezable(ktime_t *deadline)
{
#ifdef SFU_HAVE_TASK_FREEZABLE
	schedule_hrtimeout(deadline, HRTIMER_MODE_ABS);
#else
	freezable_schedule_hrtimeout_range(deadline, 0, HRTIMER_MODE_ABS);
#endif
}

/* The accessors came with 6.6 (ctime) and 6.7 (mtime). */
static inline struct timespec64 sfu_inode_ctime(const struct inode *inode)
{
#ifdef SFU_HAVE_GET_CTIME
	return inode_get_ctime(inode);
#else
	return inode->i_ctime;
#endif
}

static inline struct timespec64 sfu_inode_mtime(const struct inode *inode)
{
#ifdef SFU_HAVE_GET_MTIME
	return inode_get_mtime(inode);
#else
	return inode->i_mtime;
#endif
}

/* hrtimer_setup() came with 6.13, and hrtimer_init() went with 6.15. */
static inline void
sfu_hrtimer_setup(struct hrtimer *timer,
		  enum hrtimer_restart (*function)(struct hrtimer *timer),
		  enum hrtimer_mode mode)
{
#ifdef SFU_HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, mode);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, mode);
	timer->function = function;
#endif
}

/*
 * May sleep, under the mmap lock. Are a forked @mm's VMAs there, and all its own?
 * There are none before the copy. From 6.8, a copy that fails can leave a zero
 * entry, and after that the parent's VMAs, until the mm's last user has gone.
 */
static inline bool sfu_mm_is_copied(struct mm_struct *mm)
{
	VMA_ITERATOR(vmas, mm, 0);
	struct vm_area_struct *vma;
	bool has_any = false;

	for_each_vma(vmas, vma) {
		if (xa_is_zero(vma))
			return false;
		has_any = true;
		cond_resched();
	}
	return has_any;
}

#ifdef CONFIG_X86_64

static inline bool sfu_regs_are_64bit_user(struct pt_regs *regs)
{
	return user_mode(regs) && user_64bit_mode(regs);
}

static __always_inline u64 sfu_regs_get(const struct pt_regs *regs, u8 dwarf)
{
	static const u8 offsets[16] = {
		offsetof(struct pt_regs, ax),  offsetof(struct pt_regs, dx),
		offsetof(struct pt_regs, cx),  offsetof(struct pt_regs, bx),
		offsetof(struct pt_regs, si),  offsetof(struct pt_regs, di),
		offsetof(struct pt_regs, bp),  offsetof(struct pt_regs, sp),
		offsetof(struct pt_regs, r8),  offsetof(struct pt_regs, r9),
		offsetof(struct pt_regs, r10), offsetof(struct pt_regs, r11),
		offsetof(struct pt_regs, r12), offsetof(struct pt_regs, r13),
		offsetof(struct pt_regs, r14), offsetof(struct pt_regs, r15),
	};

	return *(const u64 *)((const u8 *)regs + offsets[dwarf & 15]);
}

/* May sleep. Takes the general registers from a signal's saved ones. */
static inline int sfu_regs_from_signal(struct pt_regs *regs,
				       const struct sigcontext __user *from)
{
	unsigned long *const in_order[] = {
		&regs->r8,  &regs->r9,	&regs->r10, &regs->r11, &regs->r12,
		&regs->r13, &regs->r14, &regs->r15, &regs->di,	&regs->si,
		&regs->bp,  &regs->bx,	&regs->dx,  &regs->ax,	&regs->cx,
		&regs->sp,  &regs->ip,
	};
	u64 saved[ARRAY_SIZE(in_order)];
	int i;

	if (copy_from_user(saved, from, sizeof(saved)))
		return -EFAULT;
	for (i = 0; i < ARRAY_SIZE(saved); i++)
		*in_order[i] = saved[i];
	return 0;
}

static __always_inline u64 sfu_user_address_end(void)
{
	return TASK_SIZE_MAX;
}

static __always_inline u64 sfu_strip_signature(u64 address, u64 address_mask)
{
	return address;
}

static __always_inline void sfu_user_reads_begin(void)
{
	__uaccess_begin();
}

/*
 * The word at @limit reaches into the page above user space, so a read of it
 * faults. Going there without a branch holds in speculation too.
 */
static __always_inline bool sfu_read_user_below(u64 limit, u64 address,
						u64 *word)
{
	u64 value;

	asm("cmp %1, %0; cmova %1, %0" : "+r"(address) : "rm"(limit) : "cc");
	unsafe_get_user(value, (const u64 __user *)address, fault);
	*word = value;
	return true;
fault:
	return false;
}

static inline void sfu_regs_set_lr(struct pt_regs *regs, u64 value)
{
}

/* Where the instruction under the uprobe being handled is kept, if anywhere. */
static inline struct arch_uprobe **sfu_current_auprobe(struct uprobe_task *utask)
{
#ifdef SFU_HAVE_AUPROBE
	return &utask->auprobe;
#else
	return NULL;
#endif
}

static inline u32 sfu_vector_length(void)
{
	return 0;
}

#else /* CONFIG_ARM64 */

/*
 * The bytes in an SVE vector of the current task, or 0 if that is not known. A
 * task that uses SME has a second length, and any frame could be using either.
 */
static inline u32 sfu_vector_length(void)
{
	u32 length = thread_get_sve_vl(&current->thread);

#ifdef CONFIG_ARM64_SME
	if (test_thread_flag(TIF_SME) &&
	    thread_get_sme_vl(&current->thread) != length)
		return 0;
#endif
	return length;
}

static inline bool sfu_regs_are_64bit_user(struct pt_regs *regs)
{
	return user_mode(regs) && !compat_user_mode(regs);
}

static __always_inline u64 sfu_regs_get(const struct pt_regs *regs, u8 dwarf)
{
	return dwarf < 31 ? regs->regs[dwarf] : regs->sp;
}

static inline int sfu_regs_from_signal(struct pt_regs *regs,
				       const struct sigcontext __user *from)
{
	if (copy_from_user(regs->regs, from->regs, sizeof(regs->regs)) ||
	    get_user(regs->sp, &from->sp) || get_user(regs->pc, &from->pc))
		return -EFAULT;
	return 0;
}

static __always_inline u64 sfu_user_address_end(void)
{
	return TASK_SIZE_64;
}

/* A signature, of either key, takes the bits above the address. */
static __always_inline u64 sfu_strip_signature(u64 address, u64 address_mask)
{
	return address & address_mask;
}

static __always_inline void sfu_user_reads_begin(void)
{
	/* An empty range at 0 is never refused. */
	bool __maybe_unused allowed = user_access_begin(NULL, 0);
}

static inline void sfu_regs_set_lr(struct pt_regs *regs, u64 value)
{
	procedure_link_pointer_set(regs, value);
}

/* The read itself is unprivileged, and masked against speculation. */
static __always_inline bool sfu_read_user_below(u64 limit, u64 address,
						u64 *word)
{
	u64 value;

	if (unlikely(address >= limit))
		return false;
	unsafe_get_user(value, (const u64 __user *)address, fault);
	*word = value;
	return true;
fault:
	return false;
}

static inline struct arch_uprobe **sfu_current_auprobe(struct uprobe_task *utask)
{
	return NULL;
}

#endif /* CONFIG_X86_64 */

#endif /* _SFU_COMPAT_H */
