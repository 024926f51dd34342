/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between kernels about open files. */
#ifndef _SFU_FILES_H
#define _SFU_FILES_H

#include <linux/file.h>
#include <linux/fs.h>

/*
 * Any context. The path and inode that /proc shows for a mapped file. On
 * overlayfs, from 6.7 and 6.8, they are no longer those of the struct file.
 */
static inline const struct path *sfu_file_user_path(struct file *file)
{
#ifdef SFU_HAVE_FILE_USER_PATH
	return file_user_path(file);
#else
	return &file->f_path;
#endif
}

static inline const struct inode *sfu_file_user_inode(struct file *file)
{
#ifdef SFU_HAVE_FILE_USER_INODE
	return file_user_inode(file);
#else
	return file_inode(file);
#endif
}

/*
 * In a kernel thread, and may sleep for ever. Plain fput() would leave the last
 * close to a work item that the whole kernel shares.
 */
static inline void sfu_fput_here(struct file *file)
{
#ifdef SFU_HAVE_FPUT_SYNC
	__fput_sync(file);
#else
	fput(file);
#endif
}

#endif /* _SFU_FILES_H */
