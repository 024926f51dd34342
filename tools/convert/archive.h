/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Makes one table for all the members of an archive (see elf/archive.h). The
 * addresses in it are offsets in the archive.
 */
#ifndef _CONVERT_ARCHIVE_H
#define _CONVERT_ARCHIVE_H

#include "convert.h"

/*
 * Fills in @conversion, and the code segments of @layout. False, with nothing to
 * release, if the file is no archive or has no rules for @arch.
 */
bool convert_archive(int fd, const char *path, enum sfu_arch arch,
		     struct conversion *conversion, struct sfu_layout *layout);
/* Converts the archive and builds the flat table, which the caller frees; or NULL. */
struct sfu_table *convert_archive_to_table(int fd, const char *path,
					   enum sfu_arch arch);

#endif /* _CONVERT_ARCHIVE_H */
