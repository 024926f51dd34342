/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads an ELF file as the dynamic loader does, with no need for its sections. */
#ifndef _ELF_DYNAMIC_H
#define _ELF_DYNAMIC_H

#include "image.h"

/* The address of a symbol that the file defines and exports, or 0. */
u64 image_export(struct image *image, const char *name);
/* Reads words of data, with the pointers that they hold if loaded at address 0. */
bool image_read_relocated(struct image *image, u64 address, u64 *words,
			  size_t count);
/* The 32-bit word at @address, or 0. */
u32 image_word(struct image *image, u64 address);
/* Is @text, with its terminator, at @address? */
bool image_has_text(struct image *image, u64 address, const char *text);

#endif /* _ELF_DYNAMIC_H */
