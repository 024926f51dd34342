/* SPDX-License-Identifier: GPL-2.0-only */
/* Rules for the linkers' stubs, which are recognised by their instructions. */
#ifndef _CONVERT_STUBS_H
#define _CONVERT_STUBS_H

#include "encoder.h"
#include "image.h"

/* Looks wherever the sealed functions leave a gap. */
void stubs_find(struct image *image, struct encoder *encoder);

#endif /* _CONVERT_STUBS_H */
