/* SPDX-License-Identifier: GPL-2.0-only */
/* Replaces the kernel's three walkers of user stacks. These may sleep. */
#ifndef _SFU_TOP_STACK_HOOKS_H
#define _SFU_TOP_STACK_HOOKS_H

int sfu_stack_hooks_init(void);
void sfu_stack_hooks_exit(void);

#endif /* _SFU_TOP_STACK_HOOKS_H */
