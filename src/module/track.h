/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps spaces in step with processes. A task updates its own space after it
 * maps code; a worker attends to those that walks or the daemon ask for.
 */
#ifndef _SFU_TRACK_H
#define _SFU_TRACK_H

#include "space.h"

/* Any context. @space->mm must be alive. */
void sfu_track_attend(struct sfu_space *space);
void sfu_track_saw_stranger(void);
bool sfu_track_is_settled(void);
bool sfu_track_is_hooked(void);

/* These may sleep. */
int sfu_track_init(void);
void sfu_track_exit(void);
/* One at a time. There are spaces only while the hooks are on. */
int sfu_track_hook(void);
void sfu_track_unhook(void);
void sfu_track_everyone(void);
void sfu_track_tick(void);
void sfu_track_revisit_all(void);

/* In task_work or an ioctl. They update the task's space and wait for its tables. */
void sfu_track_errand(void);
void sfu_track_catch_up(unsigned long deadline);

#endif /* _SFU_TRACK_H */
