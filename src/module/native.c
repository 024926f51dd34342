// SPDX-License-Identifier: GPL-2.0-only
#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "budget.h"
#include "native.h"
#include "stats.h"

/* Enough for the program headers and build-id of an ordinary file. */
#define HEAD_SIZE 1024

struct headers {
	struct file *file;
	u32 head_size;
	u8 head[HEAD_SIZE];
	struct sfu_layout layout;
};

/* Not kernel_read(), which a mapper could make fail for everyone with O_DIRECT. */
static enum sfu_error read_file(void *file, u64 offset, void *to, u32 size)
{
	struct kvec buffer = { .iov_base = to, .iov_len = size };
	struct iov_iter left;
	struct kiocb request;

	init_sync_kiocb(&request, file);
	request.ki_flags &= ~IOCB_DIRECT;
	request.ki_pos = offset;
	iov_iter_kvec(&left, READ, &buffer, 1, size);
	while (size) {
		ssize_t count = vfs_iocb_iter_read(file, &request, &left);

		if (count <= 0)
			return count ? SFU_ERR_UNREADABLE : SFU_ERR_TRUNCATED;
		size -= count;
	}
	return SFU_OK;
}

struct sfu_source sfu_source_of(struct file *file)
{
	return (struct sfu_source){ .size = i_size_read(file_inode(file)),
				    .read = read_file,
				    .context = file };
}

static enum sfu_error read_head(void *context, u64 offset, void *to, u32 size)
{
	struct headers *headers = context;

	if (offset + size > headers->head_size)
		return read_file(headers->file, offset, to, size);
	memcpy(to, headers->head + offset, size);
	return SFU_OK;
}

static enum sfu_error read_section(void *context, u64 offset, void *to, u32 size)
{
	struct headers *headers = context;

	return read_file(headers->file, headers->layout.sframe.offset + offset,
			 to, size);
}

/* Leaves *@table NULL, without an error, if only the header could be checked. */
static enum sfu_error build(struct headers *headers, u64 *size,
			    struct sfu_table **table)
{
	const struct sfu_layout *layout = &headers->layout;
	const struct sfu_source source = { .size = layout->sframe.size,
					   .read = read_section,
					   .context = headers };
	struct sfu_sframe sframe;
	enum sfu_error error;
	void *copy = NULL;

	error = sfu_sframe_open(&sframe, &source, layout->sframe.address);
	if (error)
		return error;
	*size = sframe.size;
	/* The file can change under us, so what is validated is a copy. */
	if (*size <= sfu_budget_transient())
		copy = kvmalloc(*size, GFP_KERNEL | __GFP_NOWARN |
					       __GFP_RETRY_MAYFAIL);
	error = copy ? read_section(headers, 0, copy, *size) :
		       SFU_ERR_NO_MEMORY;
	if (!error)
		error = sfu_budget_build(copy, *size, layout->sframe.address,
					 layout->code, layout->nr_code, table);
	kvfree(copy);
	if (error != SFU_ERR_NO_MEMORY && error != SFU_ERR_OVER_BUDGET)
		return error;
	sfu_count(allocations_failed);
	return SFU_OK;
}

static void allow_in_place(struct sfu_file *file,
			   const struct sfu_layout *layout, u64 size)
{
	struct sfu_in_place *in_place;

	if (rcu_access_pointer(file->in_place))
		return;
	in_place = kmalloc(struct_size(in_place, code, layout->nr_code),
			   GFP_KERNEL);
	if (!in_place)
		return;
	in_place->address = layout->sframe.address;
	in_place->size = size;
	in_place->nr_code = layout->nr_code;
	memcpy(in_place->code, layout->code,
	       flex_array_size(in_place, code, layout->nr_code));
	rcu_assign_pointer(file->in_place, in_place);
}

static void load_section(struct sfu_file *file, struct headers *headers)
{
	struct sfu_table *table = NULL;
	u64 size;
	enum sfu_error error = build(headers, &size, &table);

	mutex_lock(&sfu_files_lock);
	if (!error)
		allow_in_place(file, &headers->layout, size);
	else if (!file->is_read)
		sfu_file_refuse(file, sfu_error_text(error));
	if (table && sfu_budget_install(file, table, SFU_SOURCE_NATIVE))
		sfu_count(tables_native);
	mutex_unlock(&sfu_files_lock);
}

enum sfu_error sfu_native_load(struct sfu_file *file, struct file *mapped,
			       u32 *head_hash)
{
	struct headers *headers = kmalloc(sizeof(*headers), GFP_KERNEL);
	struct sfu_source source = sfu_source_of(mapped);
	enum sfu_error error;

	if (!headers)
		return SFU_ERR_NO_MEMORY;
	headers->file = mapped;
	headers->head_size = min_t(u64, source.size, HEAD_SIZE);
	source.read = read_head;
	source.context = headers;

	error = read_file(mapped, 0, headers->head, headers->head_size) ?:
			sfu_layout_read(&headers->layout, &source,
					SFU_HOST_ARCH);
	if (!error) {
		*head_hash = jhash(headers->head, headers->head_size, 0);
		if (headers->layout.has_sframe && !sfu_file_has_table(file))
			load_section(file, headers);
	}
	kfree(headers);
	return error;
}
