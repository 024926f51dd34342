/* SPDX-License-Identifier: GPL-2.0-only */
/* Finishes the walks of held samples: in their task, or from a copy of its stack. */
#ifndef _SFU_PERF_FINISH_H
#define _SFU_PERF_FINISH_H

#include "perf/held.h"

/*
 * Any context, for a sample of the current task. These return false if it cannot be
 * finished that way. The first is for a walk that lacked the table of @missed.
 */
bool sfu_finish_from_copy(struct sfu_held *held, u64 missed);
bool sfu_finish_in_task(struct sfu_held *held);
/* Any context. Is the current task so deep in finishing that no more may be held? */
bool sfu_finish_is_nested(void);

/* Any context, with interrupts off. Commits @held, and has it looked after. */
void sfu_finish_later(struct sfu_held *held, enum sfu_wait waits_for);

/* These may sleep. Draining writes all records, so no more may be coming. */
void sfu_finish_init(void);
void sfu_finish_drain(void);

#endif /* _SFU_PERF_FINISH_H */
