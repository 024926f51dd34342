/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Checks a function's CFI against its code, and replaces the rules that the code
 * proves wrong. Where the code cannot be followed, the CFI stays.
 */
#ifndef _ANALYSIS_VERIFY_H
#define _ANALYSIS_VERIFY_H

#include "cfi/row_list.h"
#include "elf/image.h"

/* @list must have a row, and must cover @address. */
const struct sfu_rule *rule_at(const struct row_list *list, u64 address);

struct verifier *verifier_create(struct image *image);
void verifier_destroy(struct verifier *verifier);
void verify_function(struct verifier *verifier, struct row_list *list);

#endif /* _ANALYSIS_VERIFY_H */
