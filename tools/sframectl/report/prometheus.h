/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _REPORT_PROMETHEUS_H
#define _REPORT_PROMETHEUS_H

#include "state.h"

/* With the first @nr_cut of the files, which are ranked by their cut stacks. */
void prometheus_print(const struct state *state, size_t nr_cut);

#endif /* _REPORT_PROMETHEUS_H */
