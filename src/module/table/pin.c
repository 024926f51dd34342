// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/hashtable.h>

#include "table/build.h"
#include "table/pin.h"
#include "table/resident.h"

/* Takes over @table, which is NULL to unpin. */
static int pin(struct sfu_binary *binary, struct sfu_table *table)
{
	/* The file changed in this clock tick, so no process would find it. */
	if (!hash_hashed(&binary->by_key)) {
		sfu_table_free(table);
		return -EAGAIN;
	}
	if (!table)
		return sfu_resident_unpin(binary) ? 0 : -ENOENT;
	return sfu_resident_install(binary, table, SFU_SOURCE_LOADED) ? 0 :
									-ENOSPC;
}

int sfu_pin_table(struct sfu_load *argument)
{
	struct file *file = fget(argument->fd);
	struct sfu_binary *binary;
	struct sfu_table *table;
	struct inode *inode;
	int err = -EINVAL;

	if (!file)
		return -EBADF;
	inode = d_real_inode(file->f_path.dentry);
	if (!argument->reserved && S_ISREG(inode->i_mode))
		err = sfu_build_table_from_user(&argument->table, &table,
						argument->reason);
	if (err)
		goto out;
	binary = sfu_binary_get(file, inode);
	if (IS_ERR(binary)) {
		sfu_table_free(table);
		err = PTR_ERR(binary);
		goto out;
	}
	sfu_binary_set_name(binary, file);
	mutex_lock(&sfu_binaries_lock);
	err = pin(binary, table);
	mutex_unlock(&sfu_binaries_lock);
	sfu_binary_put(binary);
out:
	fput(file);
	return err;
}
