/* SPDX-License-Identifier: GPL-2.0-only */
/* Frees the binaries that no process maps any more. These may sleep. */
#ifndef _SFU_TABLE_AGING_H
#define _SFU_TABLE_AGING_H

#include <linux/types.h>

/*
 * To be called once a tick. With @idle, unused binaries are freed at once.
 * Returns whether any is left that a later call may free.
 */
bool sfu_binaries_age(bool idle);
void sfu_binaries_exit(void);

#endif /* _SFU_TABLE_AGING_H */
