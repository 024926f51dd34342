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

struct analysis *analysis_create(struct image *image, struct encoder *encoder);
/* Keeps this range without rules. Call before adding any entry. */
void analysis_exclude(struct analysis *analysis, u64 start, u64 end);
/*
 * Adds the function at @entry, and those that it calls, where no rule is yet.
 */
void analysis_add_entry(struct analysis *analysis, u64 entry);
void analysis_add_outermost(struct analysis *analysis, u64 entry);
/* Looks for functions that no symbol or call points to. */
void analysis_search(struct analysis *analysis, u64 start, u64 end);
void analysis_finish(struct analysis *analysis);

#endif /* _ANALYSIS_ANALYSIS_H */
