/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SFRAMECTL_PROMETHEUS_H
#define _SFRAMECTL_PROMETHEUS_H

#include "state.h"

/* With the first @nr_cut of the files, which are ranked by their cut stacks. */
void prometheus_print(const struct state *state, size_t nr_cut);

#endif /* _SFRAMECTL_PROMETHEUS_H */
