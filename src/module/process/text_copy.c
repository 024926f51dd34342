// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "process/text_copy.h"
#include "process/vma.h"
#include "table/read_pool.h"

#define MAX_VMAS_BETWEEN 4
#define CHUNK_SIZE 4096

struct check {
	struct sfu_file_read read;
	struct sfu_process *process;
	sfu_text_match_fn *on_match;
	unsigned int changes; /* text_changes when the check began */
	struct sfu_range range;
	struct sfu_binary *binary;
	struct file *mapped;
	/* The address and file offset of a page that still maps the file. */
	unsigned long file_page, file_page_offset;
};

struct scratch {
	struct sfu_layout layout;
	unsigned long last_bias; /* the load bias that was tried last */
	u8 in_file[CHUNK_SIZE], in_memory[CHUNK_SIZE];
};

/*
 * A small file's data shares the file's first page with its code. VM_ACCOUNT
 * tells that data from the headers: it marks a private VMA that was ever writable.
 */
static bool starts_file(const struct vm_area_struct *vma)
{
	return !vma->vm_pgoff && !(vma->vm_flags & VM_ACCOUNT);
}

/*
 * A file's data stays mapped just above its code, so look there. If another file
 * starts there instead, this is JIT code lying just below a library.
 */
struct vm_area_struct *sfu_text_copy_source(struct vm_area_struct *vma)
{
	int i;

	for (i = 0; i <= MAX_VMAS_BETWEEN; i++) {
		vma = find_vma(vma->vm_mm, vma->vm_end);
		if (!vma)
			break;
		if (sfu_vma_has_binary(vma))
			return vma->vm_file && !starts_file(vma) ? vma : NULL;
	}
	return NULL;
}

static bool equals_file(struct check *check, struct scratch *scratch,
			const struct sfu_code_range *range)
{
	const struct sfu_source file = sfu_file_source(check->mapped);
	unsigned long at, size;
	enum sfu_error error;
	bool equal = true;

	kthread_use_mm(check->process->mm);
	for (at = range->start; equal && at < range->end; at += size) {
		size = min_t(unsigned long, range->end - at, CHUNK_SIZE);
		equal = !copy_from_user(scratch->in_memory, (void __user *)at,
					size) &&
			sfu_source_fetch(&file, at - range->bias, size,
					 scratch->in_file, &error) &&
			!memcmp(scratch->in_file, scratch->in_memory, size);
		cond_resched();
	}
	kthread_unuse_mm(check->process->mm);
	return equal;
}

static void report_match(struct check *check, const struct sfu_code_range *range)
{
	struct sfu_process *process = check->process;
	struct sfu_code_range known;
	bool still_anonymous;

	mmap_read_lock(process->mm);
	rcu_read_lock();
	still_anonymous = sfu_code_map_find(rcu_dereference(process->map),
					    range->start, &known) &&
			  !known.binary && known.end >= range->end;
	rcu_read_unlock();
	/* Code that was mapped here meanwhile gets a check of its own. */
	if (still_anonymous && process->text_changes == check->changes)
		check->on_match(process, range);
	mmap_read_unlock(process->mm);
}

static void try_load_bias(struct check *check, struct scratch *scratch,
			  unsigned long load_bias)
{
	const struct sfu_segment *code = scratch->layout.code;

	if (load_bias == scratch->last_bias)
		return;
	scratch->last_bias = load_bias;
	for (; code < scratch->layout.code + scratch->layout.nr_code; code++) {
		unsigned long start = load_bias + code->address;
		struct sfu_code_range range = {
			.start = max(start, check->range.start),
			.end = min_t(u64, start + code->size, check->range.end),
			.bias = start - code->offset,
			.binary = check->binary,
		};

		if (range.start < range.end &&
		    equals_file(check, scratch, &range))
			report_match(check, &range);
	}
}

/*
 * The file page may have been mapped for any segment that starts in it or before
 * it: segments share pages, and loaders stretch the first over the gaps.
 */
static void try_segments(struct check *check, struct scratch *scratch,
			 const struct sfu_segment *segment, u32 count)
{
	for (; count--; segment++)
		if (check->file_page_offset + PAGE_SIZE > segment->offset)
			try_load_bias(check, scratch,
				      check->file_page -
					      check->file_page_offset +
					      segment->offset -
					      segment->address);
}

static void end_check(struct sfu_file_read *read)
{
	struct check *check = container_of(read, struct check, read);

	if (atomic_dec_and_test(&check->process->text_checks))
		wake_up_all(&check->process->texts_checked);
	mmdrop(check->process->mm);
	sfu_process_put(check->process);
	sfu_binary_put(check->binary);
	fput(check->mapped);
	sfu_account_put(read->account);
	kfree(check);
}

static void run_check(struct sfu_file_read *read)
{
	struct check *check = container_of(read, struct check, read);
	struct scratch *scratch =
		kvmalloc(sizeof(*scratch), GFP_KERNEL | __GFP_NOWARN);
	const struct sfu_source file = sfu_file_source(check->mapped);
	struct mm_struct *mm = check->process->mm;

	if (scratch &&
	    READ_ONCE(check->process->text_changes) == check->changes &&
	    !sfu_layout_read(&scratch->layout, &file, SFU_HOST_ARCH) &&
	    mmget_not_zero(mm)) {
		scratch->last_bias = ULONG_MAX;
		try_segments(check, scratch, scratch->layout.code,
			     scratch->layout.nr_code);
		try_segments(check, scratch, scratch->layout.data,
			     scratch->layout.nr_data);
		mmput(mm);
	}
	kvfree(scratch);
	end_check(read);
}

void sfu_text_copy_check(struct sfu_process *process,
			 const struct sfu_code_range *anonymous,
			 sfu_text_match_fn *on_match)
{
	struct vm_area_struct *vma = vma_lookup(process->mm, anonymous->end - 1);
	u64 account = READ_ONCE(process->account);
	struct check *check;

	vma = vma ? sfu_text_copy_source(vma) : NULL;
	check = vma ? kzalloc(sizeof(*check), GFP_KERNEL_ACCOUNT) : NULL;
	if (!check)
		return;
	check->read.account = sfu_account_get(account);
	check->binary = check->read.account ?
				sfu_binary_get(sfu_vma_inode(vma), account) :
				NULL;
	if (IS_ERR_OR_NULL(check->binary)) {
		sfu_account_put(check->read.account);
		kfree(check);
		return;
	}
	check->read.run = run_check;
	check->read.cancel = end_check;
	check->process = process;
	check->on_match = on_match;
	check->changes = process->text_changes;
	check->range = (struct sfu_range){ anonymous->start, anonymous->end };
	check->mapped = get_file(vma->vm_file);
	check->file_page = vma->vm_start;
	check->file_page_offset = vma->vm_pgoff << PAGE_SHIFT;
	refcount_inc(&process->users);
	mmgrab(process->mm);
	if (atomic_inc_return(&process->text_checks) == 1)
		process->text_range = check->range;
	process->text_range.start =
		min(process->text_range.start, anonymous->start);
	process->text_range.end = max(process->text_range.end, anonymous->end);
	if (!sfu_read_pool_submit(&check->read))
		end_check(&check->read);
}
