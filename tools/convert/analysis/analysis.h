/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Derives rules for code that has no CFI (start files, the loader's entry, the
 * AArch64 vDSO, musl) by following its instructions from known entry points.
 * A function gets rules only if all its paths agree and return where they began.
 */
#ifndef _ANALYSIS_ANALYSIS_H
#define _ANALYSIS_ANALYSIS_H

#include "elf/image.h"
#include "sframe/encoder.h"

/* Adds the function at @entry, and those that it calls, where no rule is yet. */
struct flow *flow_create(struct image *image, struct encoder *encoder);
void flow_add_entry(struct flow *flow, u64 entry);
void flow_add_outermost(struct flow *flow, u64 entry);
/* Looks for functions that nothing names. */
void flow_search(struct flow *flow, u64 start, u64 end);
void flow_finish(struct flow *flow);

#endif /* _ANALYSIS_ANALYSIS_H */
