// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>

#include "table/build.h"
#include "table/own_sframe.h"
#include "table/pin.h"
#include "table/resident.h"

/* Takes over @table, which is NULL to unpin. */
static int pin(struct sfu_binary *binary, struct file *file,
	       struct sfu_table *table)
{
	struct sfu_resident *resident;
	struct sfu_table_key key;
	int err;

	sfu_table_key_of(binary, sfu_file_head_hash(file), SFU_SOURCE_LOADED,
			 &key);
	resident = sfu_resident_prepare(table, &key);
	if (table && !resident)
		return -ENOMEM;
	/* The file changed in this clock tick, so no process would find it. */
	if (!binary->findable) {
		sfu_resident_discard(resident);
		return -EAGAIN;
	}
	sfu_binary_set_name(binary, file);
	spin_lock(&sfu_binaries_lock);
	if (resident)
		err = sfu_resident_install(binary, resident) ? 0 : -ENOSPC;
	else
		err = sfu_resident_unpin(&key) ? 0 : -ENOENT;
	spin_unlock(&sfu_binaries_lock);
	sfu_resident_enforce_budget();
	return err;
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
	binary = sfu_binary_get(inode, SFU_ROOT_ACCOUNT);
	if (IS_ERR(binary)) {
		sfu_table_free(table);
		err = PTR_ERR(binary);
		goto out;
	}
	err = pin(binary, file, table);
	sfu_binary_put(binary);
out:
	fput(file);
	return err;
}
