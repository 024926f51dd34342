// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/kthread.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "job.h"
#include "native.h"
#include "text.h"
#include "wait.h"

#define MAX_VMAS_BETWEEN 4
#define CHUNK_SIZE 4096

struct check {
	struct sfu_job job;
	struct sfu_space *space;
	unsigned int changes; /* the space's, when the check began */
	struct sfu_range range;
	struct sfu_file *file;
	struct file *mapped;
	unsigned long anchor, anchor_offset; /* one page that maps the file */
};

struct scratch {
	struct sfu_layout layout;
	u8 in_file[CHUNK_SIZE], in_memory[CHUNK_SIZE];
};

/*
 * Some of a file always follows its code. The file's first page does not count,
 * which rules out the usual case of JIT code just below a library.
 */
struct vm_area_struct *sfu_text_original(struct vm_area_struct *vma)
{
	int i;

	for (i = 0; i <= MAX_VMAS_BETWEEN; i++) {
		vma = find_vma(vma->vm_mm, vma->vm_end);
		if (!vma)
			break;
		if (sfu_vma_has_record(vma))
			return vma->vm_file && vma->vm_pgoff ? vma : NULL;
	}
	return NULL;
}

static bool equals_file(struct check *check, struct scratch *scratch,
			const struct sfu_mapping *mapping)
{
	const struct sfu_source file = sfu_source_of(check->mapped);
	unsigned long at, size;
	enum sfu_error error;
	bool equal = true;

	kthread_use_mm(check->space->mm);
	for (at = mapping->start; equal && at < mapping->end; at += size) {
		size = min_t(unsigned long, mapping->end - at, CHUNK_SIZE);
		equal = !copy_from_user(scratch->in_memory, (void __user *)at,
					size) &&
			sfu_source_fetch(&file, at - mapping->bias, size,
					 scratch->in_file, &error) &&
			!memcmp(scratch->in_file, scratch->in_memory, size);
		cond_resched();
	}
	kthread_unuse_mm(check->space->mm);
	return equal;
}

static void adopt(struct check *check, const struct sfu_mapping *mapping)
{
	struct sfu_space *space = check->space;
	const struct sfu_mapping *known;
	bool still_anonymous;

	mmap_read_lock(space->mm);
	rcu_read_lock();
	known = sfu_map_find(rcu_dereference(space->map), mapping->start);
	still_anonymous = known && !known->file && known->end >= mapping->end;
	rcu_read_unlock();
	/* If the range was mapped anew meanwhile, that has its own check. */
	if (still_anonymous && space->text_changes == check->changes)
		sfu_space_add(space, mapping);
	mmap_read_unlock(space->mm);
}

static void try_load_bias(struct check *check, struct scratch *scratch,
			  unsigned long load_bias)
{
	const struct sfu_segment *code = scratch->layout.code;

	for (; code < scratch->layout.code + scratch->layout.nr_code; code++) {
		unsigned long start = load_bias + code->address;
		struct sfu_mapping mapping = {
			.start = max(start, check->range.start),
			.end = min_t(u64, start + code->size, check->range.end),
			.bias = start - code->offset,
			.file = check->file,
		};

		if (mapping.start < mapping.end &&
		    equals_file(check, scratch, &mapping))
			adopt(check, &mapping);
	}
}

/* Segments share pages, so the anchor may belong to more than one. */
static void try_segments(struct check *check, struct scratch *scratch,
			 const struct sfu_segment *segment, u32 count)
{
	for (; count--; segment++)
		if (check->anchor_offset + PAGE_SIZE > segment->offset &&
		    check->anchor_offset < segment->offset + segment->size)
			try_load_bias(check, scratch,
				      check->anchor - check->anchor_offset +
					      segment->offset -
					      segment->address);
}

static void finish(struct sfu_job *job)
{
	struct check *check = container_of(job, struct check, job);

	atomic_dec(&check->space->text_checks);
	mmdrop(check->space->mm);
	sfu_space_put(check->space);
	sfu_file_put(check->file);
	fput(check->mapped);
	kfree(check);
	sfu_wait_wake();
}

static void run(struct sfu_job *job)
{
	struct check *check = container_of(job, struct check, job);
	struct scratch *scratch =
		kvmalloc(sizeof(*scratch), GFP_KERNEL | __GFP_NOWARN);
	const struct sfu_source file = sfu_source_of(check->mapped);
	struct mm_struct *mm = check->space->mm;

	if (scratch &&
	    READ_ONCE(check->space->text_changes) == check->changes &&
	    !sfu_layout_read(&scratch->layout, &file, SFU_HOST_ARCH) &&
	    mmget_not_zero(mm)) {
		try_segments(check, scratch, scratch->layout.code,
			     scratch->layout.nr_code);
		try_segments(check, scratch, scratch->layout.data,
			     scratch->layout.nr_data);
		mmput(mm);
	}
	kvfree(scratch);
	finish(job);
}

void sfu_text_check(struct sfu_space *space, const struct sfu_mapping *anonymous)
{
	struct vm_area_struct *vma = vma_lookup(space->mm, anonymous->end - 1);
	struct check *check;

	vma = vma ? sfu_text_original(vma) : NULL;
	check = vma ? kzalloc(sizeof(*check), GFP_KERNEL) : NULL;
	if (!check)
		return;
	check->file = sfu_file_get(vma->vm_file, file_inode(vma->vm_file));
	if (IS_ERR(check->file)) {
		kfree(check);
		return;
	}
	/* The process can stall this one, so it goes on that user's account. */
	check->job = (struct sfu_job){
		.run = run,
		.abandon = finish,
		.owner = sfu_mapper(vma->vm_file),
		.mapper = sfu_mapper(vma->vm_file),
		.filesystem = space->mm,
	};
	check->space = space;
	check->changes = space->text_changes;
	check->range = (struct sfu_range){ anonymous->start, anonymous->end };
	check->mapped = get_file(vma->vm_file);
	check->anchor = vma->vm_start;
	check->anchor_offset = vma->vm_pgoff << PAGE_SHIFT;
	refcount_inc(&space->users);
	mmgrab(space->mm);
	if (atomic_inc_return(&space->text_checks) == 1)
		space->text_range = check->range;
	space->text_range.start = min(space->text_range.start, anonymous->start);
	space->text_range.end = max(space->text_range.end, anonymous->end);
	if (!sfu_job_submit(&check->job))
		finish(&check->job);
}
