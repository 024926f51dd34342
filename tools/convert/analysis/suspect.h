/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Chooses the functions whose CFI is worth checking against their code. To check
 * them all would make a conversion many times slower.
 */
#ifndef _ANALYSIS_SUSPECT_H
#define _ANALYSIS_SUSPECT_H

#include "cfi/row_list.h"
#include "elf/image.h"

/* A file with more code than this is too large to look into every function. */
#define LARGE_FILE (8 << 20)

struct suspect_finder {
	struct image *image;
	u64 code_size; /* of the whole file: the larger it is, the less is read */
	u32 nr_decoded;
};

bool is_suspect(struct suspect_finder *finder, const struct row_list *list);

#endif /* _ANALYSIS_SUSPECT_H */
