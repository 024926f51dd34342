/* SPDX-License-Identifier: GPL-2.0-only */
/* Rules for the linkers' stubs, which are recognised by their instructions. */
#ifndef _CONVERT_STUBS_H
#define _CONVERT_STUBS_H

#include "elf/image.h"
#include "sframe/encoder.h"

void stubs_search(struct image *image, struct encoder *encoder, u64 start,
		  u64 end);

#endif /* _CONVERT_STUBS_H */
