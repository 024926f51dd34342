/* SPDX-License-Identifier: GPL-2.0-only */
/* Tasks waiting for tables: killably, freezably and never for long. */
#ifndef _SFU_WAIT_H
#define _SFU_WAIT_H

#include "space.h"

/*
 * Any context. Has a task of the current user timed out since the daemon was last
 * heard? Then no other waits.
 */
bool sfu_wait_is_suspended(void);

/* Any context but NMI. */
void sfu_wait_wake(void);
void sfu_wait_resume(void);

/* These may sleep. */
void sfu_wait_for_tables(struct sfu_space *space, unsigned long timeout);
void sfu_wait_for_start(unsigned long deadline);
int sfu_wait_for_sync(unsigned int timeout_ms);

#endif /* _SFU_WAIT_H */
