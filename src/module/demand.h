/* SPDX-License-Identifier: GPL-2.0-only */
/* Switches tracking on while anyone collects stacks, and off again. */
#ifndef _SFU_DEMAND_H
#define _SFU_DEMAND_H

#include <linux/types.h>

/* Any context. */
void sfu_demand_saw_stack(void);
bool sfu_demand_is_changing(void);

/* Any context but NMI, even before init and after exit. */
void sfu_demand_poke(void);

/* These may sleep. */
int sfu_demand_init(void);
void sfu_demand_start(void);
void sfu_demand_exit(void);
void sfu_demand_errand(void);
/* Tracks the calling process from now on, whether or not others are. */
int sfu_demand_self(void);

#endif /* _SFU_DEMAND_H */
