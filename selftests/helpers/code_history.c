// SPDX-License-Identifier: GPL-2.0-only
#include <elfutils/libdwfl.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "code_history.h"
#include "convert/go_table.h"

#define LOADER_ENTRY_SIZE 96

struct mmap_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 start, size, offset;
	char name[];
};

struct fork_record {
	struct perf_event_header header;
	u32 pid, parent;
};

struct file {
	char *name;
	struct image *image; /* NULL if it is no ELF file */
	Dwfl *symbols;
	bool is_go;
	struct go_table go;
};

/* A mapping, or else the start of an address space: by exec, or by @parent. */
struct change {
	struct moment moment;
	u64 start, size, offset;
	struct file *file;
	bool is_data;
	u32 parent;
};

static VECTOR(struct change) changes;

void history_request(struct perf_event_attr *attr)
{
	attr->mmap = true;
	/* The loader maps a whole library as code, and then its data over that. */
	attr->mmap_data = true;
	attr->task = true;
	attr->comm = true;
	attr->comm_exec = true;
	/* Each record then ends with its time. */
	attr->sample_type = PERF_SAMPLE_TIME;
	attr->sample_id_all = true;
	attr->use_clockid = true;
	attr->clockid = CLOCK_MONOTONIC;
}

static struct file *file_named(const char *name)
{
	static VECTOR(struct file *) files;
	struct error_message ignored;
	struct file **known, *file;
	int fd;

	vector_for_each(known, &files)
		if (!strcmp((*known)->name, name))
			return *known;
	file = allocate(sizeof(*file));
	file->name = format_text("%s", name);
	fd = open_regular(AT_FDCWD, name, &ignored);
	file->image = fd >= 0 ? image_open(fd, file->name, &ignored) : NULL;
	if (fd >= 0 && !file->image)
		close(fd);
	file->is_go = file->image && go_table_open(&file->go, file->image);
	vector_add(&files, file);
	return file;
}

void history_add(const struct perf_event_header *record)
{
	const struct mmap_record *mapping = (const void *)record;
	const struct fork_record *task = (const void *)record;
	struct change change = {
		.moment = { task->pid, sfu_le64((const u8 *)record +
						record->size - sizeof(u64)) }
	};

	if (record->type == PERF_RECORD_LOST)
		errx(1, "records of mappings were lost");
	if (record->type == PERF_RECORD_MMAP) {
		change.is_data = record->misc & PERF_RECORD_MISC_MMAP_DATA;
		/* There are too many of these to keep, and they rarely replace code. */
		if (change.is_data && !strcmp(mapping->name, "//anon"))
			return;
		change.start = mapping->start;
		change.size = mapping->size;
		change.offset = mapping->offset;
		change.file = file_named(mapping->name);
	} else if (record->type == PERF_RECORD_FORK &&
		   task->pid != task->parent) {
		change.parent = task->parent;
	} else if (record->type != PERF_RECORD_COMM ||
		   !(record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		return;
	}
	vector_add(&changes, change);
}

static const struct change *mapping_at(struct moment moment, u64 address)
{
	const struct change *change, *last = NULL;

	vector_for_each(change, &changes)
		if (change->moment.pid == moment.pid &&
		    change->moment.time <= moment.time &&
		    (!change->file || address - change->start < change->size) &&
		    (!last || change->moment.time >= last->moment.time))
			last = change;
	if (last && last->parent)
		return mapping_at((struct moment){ last->parent,
						   last->moment.time },
				  address);
	return last && last->file && !last->is_data ? last : NULL;
}

const char *history_name(struct moment moment, u64 address)
{
	const struct change *mapping = mapping_at(moment, address);

	return mapping ? mapping->file->name : NULL;
}

bool history_read(struct moment moment, u64 address, void *to, size_t size)
{
	const struct change *mapping = mapping_at(moment, address);

	return mapping && mapping->file->image &&
	       image_read(mapping->file->image,
			  address - mapping->start + mapping->offset, to, size);
}

/* Turns an address in the process into one in the ELF file. */
static u64 address_in_file(const struct change *mapping, u64 address)
{
	const struct sfu_layout *layout = &mapping->file->image->layout;
	u64 offset = address - mapping->start + mapping->offset;
	const struct sfu_segment *segment =
		sfu_segment_at_offset(layout->code, layout->nr_code, offset);

	return segment ? offset - segment->offset + segment->address : 0;
}

static Dwfl_Module *module_of(struct file *file, u64 address)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};

	if (!file->symbols) {
		unsetenv("DEBUGINFOD_URLS");
		file->symbols = dwfl_begin(&callbacks);
		dwfl_report_elf(file->symbols, file->name, file->name,
				dup(file->image->fd), 0, true);
		dwfl_report_end(file->symbols, NULL, NULL);
	}
	return dwfl_addrmodule(file->symbols, address);
}

static bool has_no_caller(Dwarf_Frame *frame)
{
	int ra = dwarf_frame_info(frame, NULL, NULL, NULL);
	Dwarf_Op space[3], *operations;
	size_t count;

	return !dwarf_frame_register(frame, ra, space, &operations, &count) &&
	       !count && operations;
}

bool history_is_outermost(struct moment moment, u64 address)
{
	const struct change *mapping = mapping_at(moment, address);
	struct file *file = mapping ? mapping->file : NULL;
	Dwarf_Frame *frame;
	Dwarf_Addr bias;
	bool outermost;

	if (!file || !file->image)
		return false;
	address = address_in_file(mapping, address);
	/* The loader's entry has no CFI. */
	if (strstr(file->name, "/ld-linux") &&
	    address - file->image->header.e_entry < LOADER_ENTRY_SIZE)
		return true;
	if (dwarf_cfi_addrframe(dwfl_module_eh_cfi(module_of(file, address),
						   &bias),
				address, &frame))
		return false;
	outermost = has_no_caller(frame);
	free(frame);
	return outermost;
}

const char *history_go_function(struct moment moment, u64 address)
{
	const struct change *mapping = mapping_at(moment, address);
	const struct go_table *table;
	u32 i;

	if (!mapping || !mapping->file->is_go)
		return "";
	table = &mapping->file->go;
	address = address_in_file(mapping, address);
	for (i = 0; i < table->nr_functions; i++)
		if (address >= go_table_start(table, i) &&
		    address < go_table_start(table, i + 1))
			return go_table_name(table, i);
	return "";
}

const char *history_describe(struct moment moment, u64 address, bool is_return)
{
	const struct change *mapping = mapping_at(moment, address - is_return);
	const char *in_go = history_go_function(moment, address - is_return);
	const char *function = NULL;
	static char text[120];

	if (mapping && mapping->file->image) {
		address = address_in_file(mapping, address - is_return);
		function =
			dwfl_module_addrname(module_of(mapping->file, address),
					     address);
		address += is_return;
	}
	snprintf(text, sizeof(text), "%s+%#" PRIx64 " %s",
		 mapping ? basename(mapping->file->name) : "unmapped", address,
		 function ?: in_go);
	return text;
}
