/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes over the writing of perf samples, so that a cut one can be held. */
#ifndef _SFU_PERF_OUTPUT_H
#define _SFU_PERF_OUTPUT_H

/* These may sleep. Deferral is optional, so none of them fails. */
void sfu_output_init(void);
void sfu_output_exit(void);
void sfu_output_start(void);
void sfu_output_stop(void);
/* Any context. Can this kernel have its samples written by the module? */
bool sfu_output_is_possible(void);

#endif /* _SFU_PERF_OUTPUT_H */
