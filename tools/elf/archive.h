/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An archive is any file that has ELF files inside, its members. A program can
 * map a member straight from the archive if it is uncompressed and starts at a
 * page boundary. An archive may itself begin with a member, as a program does that
 * has its libraries appended.
 */
#ifndef _ELF_ARCHIVE_H
#define _ELF_ARCHIVE_H

#include "image.h"

struct member {
	u64 offset, size;
};

struct archive {
	int fd; /* not owned */
	const char *path; /* may be NULL */
	u64 size;
	VECTOR(struct member) members; /* in order, and not overlapping */
};

/*
 * Lists the members that can be mapped. False if there is none beyond offset 0,
 * and then there is nothing to close.
 */
bool archive_open(struct archive *archive, int fd, const char *path);
void archive_close(struct archive *archive);

/* NULL if the member is not a valid program or library. */
struct image *archive_open_member(const struct archive *archive,
				  const struct member *member);

#endif /* _ELF_ARCHIVE_H */
