/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds a file's call frame information, however it was stripped. */
#ifndef _CONVERT_LOCATE_H
#define _CONVERT_LOCATE_H

#include "elf/image.h"

bool locate_eh_frame(struct image *image, struct section *section);
/* In the file itself, or in its separate debug file. */
bool locate_debug_frame(struct image *image, struct section *section);
/*
 * False if there is a debug file that a copy of the file, with another path or
 * owner, might not get. If true, a conversion loses nothing without the path, and
 * *@stamp changes whenever root's debug file does. Parses no debug file.
 */
bool locate_is_shared(struct image *image, u64 *stamp);

#endif /* _CONVERT_LOCATE_H */
