/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a file's own headers and .sframe. Only jobs may call these. */
#ifndef _SFU_NATIVE_H
#define _SFU_NATIVE_H

#include "file.h"

struct sfu_source sfu_source_of(struct file *file);

/*
 * Installs the file's table, or records why it is refused. Returns an error
 * only if the file is of no use to the daemon either.
 */
enum sfu_error sfu_native_load(struct sfu_file *file, struct file *mapped,
			       u32 *head_hash);

#endif /* _SFU_NATIVE_H */
