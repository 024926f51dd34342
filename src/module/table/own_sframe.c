// SPDX-License-Identifier: GPL-2.0-only
#include <linux/jhash.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "table/build.h"
#include "table/own_sframe.h"
#include "table/read_pool.h"
#include "table/resident.h"

/* Enough for the program headers and build-id of an ordinary file. */
#define HEAD_SIZE 1024

struct headers {
	struct sfu_source file;
	u32 head_size;
	u8 head[HEAD_SIZE];
	struct sfu_layout layout;
};

static enum sfu_error read_file(struct headers *headers, u64 offset, void *to,
				u32 size)
{
	return headers->file.read(headers->file.context, offset, to, size);
}

static enum sfu_error read_head(void *context, u64 offset, void *to, u32 size)
{
	struct headers *headers = context;

	if (offset + size > headers->head_size)
		return read_file(headers, offset, to, size);
	memcpy(to, headers->head + offset, size);
	return SFU_OK;
}

static enum sfu_error read_section(void *context, u64 offset, void *to, u32 size)
{
	struct headers *headers = context;

	return read_file(headers, headers->layout.sframe.offset + offset, to,
			 size);
}

/*
 * If memory is short, this leaves *@table NULL but succeeds: the section's header
 * is valid, so walks can still read the section from the process's memory.
 */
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
	/* Validate a copy, since the file can change while we read it. */
	if (*size <= sfu_build_limit())
		copy = kvmalloc(*size, GFP_KERNEL | __GFP_NOWARN |
					       __GFP_RETRY_MAYFAIL);
	error = copy ? read_section(headers, 0, copy, *size) :
		       SFU_ERR_NO_MEMORY;
	if (!error)
		error = sfu_build_table(copy, *size, layout->sframe.address,
					layout->code, layout->nr_code, table);
	kvfree(copy);
	if (error != SFU_ERR_NO_MEMORY && error != SFU_ERR_OVER_BUDGET)
		return error;
	sfu_count(allocations_failed);
	return SFU_OK;
}

static void set_mapped_sframe(struct sfu_binary *binary,
			      const struct sfu_layout *layout, u64 size)
{
	struct sfu_mapped_sframe *section;

	if (rcu_access_pointer(binary->mapped_sframe))
		return;
	section = kmalloc(struct_size(section, code, layout->nr_code),
			  GFP_KERNEL);
	if (!section)
		return;
	section->address = layout->sframe.address;
	section->size = size;
	section->nr_code = layout->nr_code;
	memcpy(section->code, layout->code,
	       flex_array_size(section, code, layout->nr_code));
	rcu_assign_pointer(binary->mapped_sframe, section);
}

static void install_section(struct sfu_binary *binary, struct headers *headers)
{
	struct sfu_table *table = NULL;
	u64 size;
	enum sfu_error error = build(headers, &size, &table);

	mutex_lock(&sfu_binaries_lock);
	if (!error) {
		set_mapped_sframe(binary, &headers->layout, size);
	} else if (!binary->own_sframe_refused) {
		binary->own_sframe_refused = true;
		sfu_binary_refuse(binary, sfu_error_text(error));
	}
	if (table && sfu_resident_install(binary, table, SFU_SOURCE_NATIVE))
		sfu_count(tables_native);
	mutex_unlock(&sfu_binaries_lock);
}

/*
 * A file that is not ELF may have ELF files inside, which sframed can find. But
 * one that is being written is a JIT's memory, and must not cost a request.
 */
static bool may_be_archive(struct file *mapped)
{
	return !(mapped->f_mode & FMODE_WRITE) &&
	       !mapping_writably_mapped(mapped->f_mapping);
}

enum sfu_error sfu_own_sframe_read(struct sfu_binary *binary,
				   struct file *mapped, u32 *head_hash)
{
	struct headers *headers = kmalloc(sizeof(*headers), GFP_KERNEL);
	struct sfu_source source = { .read = read_head, .context = headers };
	enum sfu_error error;

	if (!headers)
		return SFU_ERR_NO_MEMORY;
	headers->file = sfu_file_source(mapped);
	source.size = headers->file.size;
	headers->head_size = min_t(u64, source.size, HEAD_SIZE);

	error = read_file(headers, 0, headers->head, headers->head_size) ?:
			sfu_layout_read(&headers->layout, &source,
					SFU_HOST_ARCH);
	if (error == SFU_ERR_NOT_ELF && may_be_archive(mapped))
		error = SFU_OK;
	if (!error) {
		*head_hash = jhash(headers->head, headers->head_size, 0);
		if (headers->layout.has_sframe && !sfu_binary_has_table(binary))
			install_section(binary, headers);
	}
	kfree(headers);
	return error;
}
