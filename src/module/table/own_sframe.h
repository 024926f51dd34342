/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a file's ELF headers, and makes a table from its own .sframe section. */
#ifndef _SFU_TABLE_OWN_SFRAME_H
#define _SFU_TABLE_OWN_SFRAME_H

#include "table/binary.h"

/*
 * May sleep for ever, so only the read pool may call it. Installs the table, or
 * records why the section is refused. Returns an error only if sframed could not
 * use the file either. @head_hash gets a hash of the file's first bytes.
 */
enum sfu_error sfu_own_sframe_read(struct sfu_binary *binary,
				   struct file *mapped, u32 *head_hash);

#endif /* _SFU_TABLE_OWN_SFRAME_H */
