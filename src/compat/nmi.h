/* SPDX-License-Identifier: GPL-2.0-only */
/* The states that only an NMI can find a task in, on each architecture. */
#ifndef _SFU_COMPAT_NMI_H
#define _SFU_COMPAT_NMI_H

#include <linux/mm.h>
#include <linux/preempt.h>

#include "compat/symbols.h"

#ifdef CONFIG_X86_64

/* These may sleep. */
int sfu_nmi_init(void);
void sfu_nmi_exit(void);

/*
 * In an NMI. Was the task entering or leaving the kernel? Its saved user registers
 * may then be those of an earlier entry, or half written.
 */
bool sfu_nmi_hit_entry_code(void);

/* Any context. False in the middle of a context switch. */
#define sfu_own_memory_is_loaded() sfu_user_memory_is_loaded()

/* Any context. */
#define sfu_may_be_pmu_interrupt() in_nmi()

#else /* CONFIG_ARM64 */

#define sfu_nmi_init() 0
#define sfu_nmi_exit() ((void)0)

/* A pseudo-NMI is masked until the registers are saved. */
#define sfu_nmi_hit_entry_code() false

/* With software PAN, each access loads the current task's page table itself. */
static __always_inline bool sfu_own_memory_is_loaded(void)
{
	phys_addr_t table = virt_to_phys(current->mm->pgd);
	u64 own = phys_to_ttbr(table);

	return system_uses_ttbr0_pan() ||
	       !((read_sysreg(ttbr0_el1) ^ own) & GENMASK_ULL(47, 1));
}

/* Without pseudo-NMI, the PMU raises an ordinary interrupt. */
#define sfu_may_be_pmu_interrupt() (in_nmi() || hardirq_count())

#endif /* CONFIG_X86_64 */

#endif /* _SFU_COMPAT_NMI_H */
