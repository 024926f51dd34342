// SPDX-License-Identifier: GPL-2.0-only
#include <linux/jhash.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "table/build.h"
#include "table/daemon.h"
#include "table/own_sframe.h"
#include "table/read_pool.h"
#include "table/resident.h"

/* Enough for the program headers and build-id of an ordinary file. */
#define HEAD_SIZE 1024

struct headers {
	struct sfu_source file;
	u32 head_size;
	u8 head[HEAD_SIZE];
	u32 head_hash;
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

/* Its user can stall the read, so one account gets only a part of the memory. */
static enum sfu_error build(struct headers *headers, u64 size,
			    struct sfu_account *account,
			    struct sfu_table **table)
{
	const struct sfu_layout *layout = &headers->layout;
	enum sfu_error error = SFU_ERR_NO_MEMORY;
	u64 share = sfu_build_limit() / 4;
	void *copy = NULL;

	if (size > share)
		return SFU_ERR_OVER_BUDGET;
	/* Validate a copy, since the file can change while we read it. */
	if (atomic64_add_return(size, &account->section_bytes) <= share)
		copy = sfu_build_allocate(size);
	if (copy)
		error = read_section(headers, 0, copy, size) ?:
				sfu_build_table(copy, size,
						layout->sframe.address,
						layout->code, layout->nr_code,
						table);
	sfu_build_release(copy);
	atomic64_sub(size, &account->section_bytes);
	return error;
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

static bool share_table(struct sfu_binary *binary,
			const struct headers *headers,
			enum sfu_table_source source)
{
	struct sfu_table_key key;
	bool found;

	sfu_table_key_of(binary, headers->head_hash, source, &key);
	spin_lock(&sfu_binaries_lock);
	found = sfu_resident_share(binary, &key);
	spin_unlock(&sfu_binaries_lock);
	return found;
}

static enum sfu_error install_table(struct sfu_binary *binary,
				    const struct headers *headers,
				    struct sfu_table *table)
{
	struct sfu_resident *resident;
	struct sfu_table_key key;

	sfu_table_key_of(binary, headers->head_hash, SFU_SOURCE_NATIVE, &key);
	resident = sfu_resident_prepare(table, &key);
	if (!resident)
		return SFU_ERR_NO_MEMORY;
	spin_lock(&sfu_binaries_lock);
	if (sfu_resident_install(binary, resident))
		sfu_count(tables_native);
	spin_unlock(&sfu_binaries_lock);
	sfu_resident_enforce_budget();
	return SFU_OK;
}

/* Returns false if memory was short, so that another try may succeed. */
static bool use_section(struct sfu_binary *binary, struct headers *headers,
			struct sfu_account *account)
{
	const struct sfu_layout *layout = &headers->layout;
	const struct sfu_source source = { .size = layout->sframe.size,
					   .read = read_section,
					   .context = headers };
	struct sfu_table *table;
	struct sfu_sframe sframe;
	enum sfu_error error;
	bool no_room;

	error = sfu_sframe_open(&sframe, &source, layout->sframe.address);
	if (!error && !share_table(binary, headers, SFU_SOURCE_NATIVE))
		error = build(headers, sframe.size, account, &table) ?:
				install_table(binary, headers, table);
	no_room = error == SFU_ERR_NO_MEMORY || error == SFU_ERR_OVER_BUDGET;
	if (no_room)
		sfu_count(allocations_failed);
	/* Without a table, walks can still read the section from the process. */
	if (!error || no_room) {
		set_mapped_sframe(binary, layout, sframe.size);
		return error != SFU_ERR_NO_MEMORY;
	}
	spin_lock(&sfu_binaries_lock);
	if (!binary->own_sframe_refused)
		sfu_binary_refuse(binary, sfu_error_text(error));
	binary->own_sframe_refused = true;
	spin_unlock(&sfu_binaries_lock);
	return true;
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

static enum sfu_error open_headers(struct headers *headers, struct file *file)
{
	enum sfu_error error;

	headers->file = sfu_file_source(file);
	headers->head_size = min_t(u64, headers->file.size, HEAD_SIZE);
	error = read_file(headers, 0, headers->head, headers->head_size);
	headers->head_hash =
		error ? 0 : jhash(headers->head, headers->head_size, 0);
	return error;
}

u32 sfu_file_head_hash(struct file *file)
{
	struct headers *headers = kmalloc(sizeof(*headers), GFP_KERNEL);
	u32 hash = headers && !open_headers(headers, file) ?
			   headers->head_hash :
			   0;

	kfree(headers);
	return hash;
}

static enum sfu_error use_headers(struct sfu_binary *binary,
				  struct headers *headers, struct file *mapped,
				  struct sfu_account *account)
{
	const struct sfu_source source = { .size = headers->file.size,
					   .read = read_head,
					   .context = headers };
	enum sfu_error error;

	if (share_table(binary, headers, SFU_SOURCE_LOADED))
		return SFU_OK;
	error = sfu_layout_read(&headers->layout, &source, SFU_HOST_ARCH);
	if (error)
		return error == SFU_ERR_NOT_ELF && may_be_archive(mapped) ?
			       SFU_OK :
			       error;
	if (headers->layout.has_sframe && !sfu_binary_has_table(binary) &&
	    !use_section(binary, headers, account) && !sfu_daemon_is_attached())
		return SFU_ERR_NO_MEMORY;
	return SFU_OK;
}

enum sfu_error sfu_own_sframe_read(struct sfu_binary *binary,
				   struct file *mapped,
				   struct sfu_account *account, u32 *head_hash)
{
	struct headers *headers = kmalloc(sizeof(*headers), GFP_KERNEL);
	enum sfu_error error;

	if (!headers)
		return SFU_ERR_NO_MEMORY;
	error = open_headers(headers, mapped) ?:
			use_headers(binary, headers, mapped, account);
	*head_hash = headers->head_hash;
	kfree(headers);
	return error;
}
