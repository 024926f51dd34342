/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tables that an administrator or a package has put in place, named by build-id.
 * A file that lies about its build-id spoils only its own stacks.
 */
#ifndef _SFRAMED_PREPARED_H
#define _SFRAMED_PREPARED_H

#include "elf/image.h"

/* Replaces the default directories. */
void prepared_use(const char *directory);
/* Changes when a table is added or removed. */
u64 prepared_stamp(void);
bool prepared_find(struct image *image, struct blob *table);

#endif /* _SFRAMED_PREPARED_H */
