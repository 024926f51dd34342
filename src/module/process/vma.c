// SPDX-License-Identifier: GPL-2.0-only
#include <linux/elf.h>
#include <linux/highmem.h>
#include <linux/magic.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>

#include "process/vma.h"

/* The name of a mapping that the kernel has made itself, or "". */
static const char *special_name(struct vm_area_struct *vma)
{
	if (vma->vm_file || !vma->vm_ops || !vma->vm_ops->name)
		return "";
	return vma->vm_ops->name(vma) ?: "";
}

static bool may_be_elf(struct inode *shmem)
{
	struct page *first = find_get_page(shmem->i_mapping, 0);
	bool is_elf;

	if (!first)
		return IS_ENABLED(CONFIG_SHMEM) &&
		       READ_ONCE(SHMEM_I(shmem)->swapped);
	is_elf = PageUptodate(first) &&
		 !memcmp(page_address(first), ELFMAG, SELFMAG);
	put_page(first);
	return is_elf;
}

/* Some JITs write their code through one view of a memfd, and run it in another. */
static bool is_jit_memory(struct vm_area_struct *vma, struct inode *inode)
{
	return vma->vm_flags & VM_MAYSHARE &&
	       inode->i_sb->s_magic == TMPFS_MAGIC && !inode->i_nlink &&
	       !may_be_elf(inode);
}

bool sfu_vma_has_binary(struct vm_area_struct *vma)
{
	struct inode *inode = sfu_vma_inode(vma);

	if (!inode)
		return !strcmp(special_name(vma), "[vdso]");
	/* A hugetlbfs file may hold a copy of code, but never an ELF file. */
	return S_ISREG(inode->i_mode) &&
	       !(vma->vm_flags & (VM_IO | VM_PFNMAP | VM_HUGETLB)) &&
	       !is_jit_memory(vma, inode);
}

bool sfu_vma_describe(struct vm_area_struct *vma, struct sfu_code_range *range)
{
	bool has_binary = sfu_vma_has_binary(vma);

	*range = (struct sfu_code_range){ vma->vm_start, vma->vm_end };
	if (has_binary)
		range->bias = vma->vm_start - (vma->vm_pgoff << PAGE_SHIFT);
	/* Newer kernels have a second such page, "[uprobes-trampoline]". */
	else if (strstarts(special_name(vma), "[uprobes"))
		range->bias = SFU_BIAS_UPROBES;
	return has_binary;
}
