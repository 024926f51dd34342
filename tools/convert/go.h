/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes rules for Go code from .gopclntab, the table that Go's runtime uses. */
#ifndef _CONVERT_GO_H
#define _CONVERT_GO_H

#include "elf/image.h"
#include "sframe/encoder.h"

/* Adds nothing unless @image was made by Go 1.18 or later. */
void go_add_functions(struct image *image, struct encoder *encoder);

#endif /* _CONVERT_GO_H */
