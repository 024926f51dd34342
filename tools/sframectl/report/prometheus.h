/* SPDX-License-Identifier: GPL-2.0-only */
/* The output of sframectl status --prometheus. */
#ifndef _REPORT_PROMETHEUS_H
#define _REPORT_PROMETHEUS_H

#include "state.h"

/* Includes the first @nr_cut files, as ranked by state_rank_by_cuts(). */
void prometheus_print(const struct state *state, size_t nr_cut);

#endif /* _REPORT_PROMETHEUS_H */
