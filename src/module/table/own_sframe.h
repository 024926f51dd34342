/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a file's ELF headers, and makes a table from its own .sframe section. */
#ifndef _SFU_TABLE_OWN_SFRAME_H
#define _SFU_TABLE_OWN_SFRAME_H

#include "table/binary.h"

/*
 * May sleep for ever, so only the read pool may call it. Gives @binary the table
 * that is pinned to the file, or else the file's own, or records why that is
 * refused. Returns SFU_ERR_NO_MEMORY if it is worth trying again, and any other
 * error only if sframed could not use the file either. Sets *@head_hash as below.
 */
enum sfu_error sfu_own_sframe_read(struct sfu_binary *binary,
				   struct file *mapped,
				   struct sfu_account *account, u32 *head_hash);

/*
 * May sleep for ever. A hash of the file's first bytes, or 0. It tells apart two
 * files that have the same inode number and times, as in two squashfs images.
 */
u32 sfu_file_head_hash(struct file *file);

#endif /* _SFU_TABLE_OWN_SFRAME_H */
