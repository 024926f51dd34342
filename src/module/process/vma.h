/* SPDX-License-Identifier: GPL-2.0-only */
/* What a VMA of code stands for. These are atomic, under the mmap lock. */
#ifndef _SFU_PROCESS_VMA_H
#define _SFU_PROCESS_VMA_H

#include <linux/mm.h>

#include "process/code_map.h"

/* Does @vma map a file that can have a table, or the vDSO? */
bool sfu_vma_has_binary(struct vm_area_struct *vma);
/* Fills in all of @range but the binary, and returns whether it should have one. */
bool sfu_vma_describe(struct vm_area_struct *vma, struct sfu_code_range *range);

/* NULL for the vDSO. */
static inline struct inode *sfu_vma_inode(const struct vm_area_struct *vma)
{
	return vma->vm_file ? file_inode(vma->vm_file) : NULL;
}

#endif /* _SFU_PROCESS_VMA_H */
