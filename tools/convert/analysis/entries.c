// SPDX-License-Identifier: GPL-2.0-only
/* Collects entry points from e_entry, init and fini functions, and symbols. */
#include "entries.h"

#define MAX_ARRAY_SIZE (1 << 20)

struct array {
	u64 address, size;
};

static bool peek_word(struct image *image, u64 address, u64 *word)
{
	u32 size = sizeof(*word);
	const u8 *bytes = image_peek(image, address, &size);

	if (!bytes || size < sizeof(*word))
		return false;
	*word = sfu_le64(bytes);
	return true;
}

/* Some linkers leave the array empty, for the relocations to fill. */
static void add_relocated(struct image *image, const struct array *array,
			  struct analysis *analysis)
{
	u64 left = array->size / sizeof(u64);
	u64 table, size, at, where, addend;

	if (!image_dynamic_tag(image, DT_RELA, &table) ||
	    !image_dynamic_tag(image, DT_RELASZ, &size))
		return;
	for (at = 0; left && at < size && peek_word(image, table + at, &where);
	     at += sizeof(Elf64_Rela)) {
		if (where - array->address >= array->size)
			continue;
		left--;
		if (peek_word(image, table + at + offsetof(Elf64_Rela, r_addend),
			      &addend))
			analysis_add_entry(analysis, addend);
	}
}

static void add_array(struct image *image, const char *name, s64 tag,
		      s64 size_tag, struct analysis *analysis)
{
	bool incomplete = false;
	struct array array;
	GElf_Shdr header;
	u64 at, entry;

	if (image_find_section(image, name, &header))
		array = (struct array){ header.sh_addr, header.sh_size };
	else if (!image_dynamic_tag(image, tag, &array.address) ||
		 !image_dynamic_tag(image, size_tag, &array.size))
		return;
	for (at = 0; at < sfu_min(array.size, MAX_ARRAY_SIZE) &&
		     peek_word(image, array.address + at, &entry);
	     at += sizeof(entry)) {
		analysis_add_entry(analysis, entry);
		incomplete |= !entry;
	}
	if (incomplete)
		add_relocated(image, &array, analysis);
}

static void add_function(struct image *image, const char *name, s64 tag,
			 struct analysis *analysis)
{
	GElf_Shdr header;
	u64 entry;

	if (image_dynamic_tag(image, tag, &entry))
		analysis_add_entry(analysis, entry);
	else if (image_find_section(image, name, &header))
		analysis_add_entry(analysis, header.sh_addr);
}

static void add_symbol(void *analysis, const GElf_Sym *symbol, const char *name)
{
	analysis_add_entry(analysis, symbol->st_value);
}

/* A library's e_entry may be the start of its code, and mean nothing. */
static bool is_startable(struct image *image)
{
	GElf_Phdr header;
	u64 needed;

	return image->header.e_entry && image->fd >= 0 &&
	       (image_program_header(image, PT_INTERP, &header) ||
		!image_dynamic_tag(image, DT_NEEDED, &needed));
}

void entries_find(struct image *image, bool with_symbols,
		  struct analysis *analysis)
{
	add_function(image, ".init", DT_INIT, analysis);
	add_function(image, ".fini", DT_FINI, analysis);
	add_array(image, ".init_array", DT_INIT_ARRAY, DT_INIT_ARRAYSZ,
		  analysis);
	add_array(image, ".fini_array", DT_FINI_ARRAY, DT_FINI_ARRAYSZ,
		  analysis);
	if (with_symbols)
		image_visit_functions(image, (struct symbol_visitor){
						     add_symbol, analysis });
	if (is_startable(image))
		analysis_add_outermost(analysis, image->header.e_entry);
}
