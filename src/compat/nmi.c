// SPDX-License-Identifier: GPL-2.0-only
/*
 * perf does not tell the user walk which kernel code an NMI has interrupted. So an
 * NMI handler of our own runs first, and only takes note of the registers.
 */
#include <linux/sched/task_stack.h>

#include "nmi.h"

#ifdef CONFIG_X86_64
#include <asm/nmi.h>

/* Where the last NMI saved its registers if it hit entry code, or else 0. */
static DEFINE_PER_CPU(unsigned long, entry_nmi_frame);

/*
 * Until the user registers are saved, the stack pointer is still the user's, or is
 * in the CPU's entry stack, or is in the very area that they are saved to.
 */
static bool is_in_entry_code(struct pt_regs *regs)
{
	unsigned long saved = (unsigned long)task_pt_regs(current);

	return !user_mode(regs) &&
	       ((long)regs->sp >= 0 ||
		regs->sp - CPU_ENTRY_AREA_BASE < P4D_SIZE ||
		(regs->sp > saved && regs->sp <= saved + sizeof(*regs)));
}

static int note_nmi(unsigned int type, struct pt_regs *regs)
{
	this_cpu_write(entry_nmi_frame,
		       is_in_entry_code(regs) ? (unsigned long)regs : 0);
	return NMI_DONE;
}

/* A breakpoint in the kernel counts as an NMI too, but is on another stack. */
bool sfu_nmi_hit_entry_code(void)
{
	unsigned long frame = this_cpu_read(entry_nmi_frame);

	return frame && frame - current_stack_pointer < EXCEPTION_STKSZ;
}

int __init sfu_nmi_init(void)
{
	return register_nmi_handler(NMI_LOCAL, note_nmi, NMI_FLAG_FIRST,
				    KBUILD_MODNAME);
}

void sfu_nmi_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
}
#endif
