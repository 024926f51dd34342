// SPDX-License-Identifier: GPL-2.0-only
/* Finds and reads .gopclntab. */
#include <stdlib.h>
#include <string.h>

#include "cfi/cursor.h"
#include "go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define HEADER_SIZE 72
#define AT_QUANTUM 6
#define AT_POINTER_SIZE 7
#define AT_NR_FUNCTIONS 8
#define AT_TEXT 24
#define AT_NAMES 32
#define AT_DEPTHS 56
#define AT_FUNCTIONS 64

/* An entry has the offsets of a function's code and of its record. */
#define ENTRY_SIZE 8
#define RECORD_AT_NAME 4
#define RECORD_AT_DEPTHS 16
#define RECORD_AT_FLAGS_1_18 37
#define RECORD_AT_FLAGS_1_20 41

#define FUNCTION_ALIGNMENT 16
#define MAX_DEPTH (3 << 29)
#define MAX_CANDIDATES 4

static u32 quantum(const struct image *image)
{
	return image->arch == SFU_X86_64 ? 1 : 4;
}

/* @size is how many bytes follow the start of @header in its segment. */
static bool is_header(const struct image *image, const u8 *header, u64 size)
{
	u32 magic = sfu_le32(header);
	u64 functions = sfu_le64(header + AT_FUNCTIONS);

	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) &&
	       !sfu_le16(header + 4) && header[AT_QUANTUM] == quantum(image) &&
	       header[AT_POINTER_SIZE] == 8 &&
	       sfu_le64(header + AT_NAMES) >= HEADER_SIZE &&
	       sfu_le64(header + AT_NAMES) < sfu_le64(header + AT_DEPTHS) &&
	       sfu_le64(header + AT_DEPTHS) < functions && functions < size &&
	       sfu_le64(header + AT_NR_FUNCTIONS) <
		       (size - functions) / ENTRY_SIZE;
}

static const u8 *entry_of(const struct go_table *table, u32 index)
{
	return table->bytes.data + table->functions + (u64)index * ENTRY_SIZE;
}

/* One more entry than there are functions says where the last one ends. */
u64 go_table_start(const struct go_table *table, u32 index)
{
	return table->text + sfu_le32(entry_of(table, index));
}

static const u8 *record_of(const struct go_table *table, u32 index)
{
	u64 at;

	if (index >= table->nr_functions)
		return NULL;
	at = table->functions + sfu_le32(entry_of(table, index) + 4);
	return at + table->flags_at < table->bytes.size ?
		       table->bytes.data + at :
		       NULL;
}

const char *go_table_name(const struct go_table *table, u32 index)
{
	const u8 *record = record_of(table, index);
	u64 at = record ? table->names + sfu_le32(record + RECORD_AT_NAME) :
			  U64_MAX;

	return at < table->bytes.size ? (char *)table->bytes.data + at : "";
}

static u32 index_of(const struct go_table *table, const char *name)
{
	u32 i = 0;

	while (i < table->nr_functions && strcmp(go_table_name(table, i), name))
		i++;
	return i;
}

/* Go may define a name twice: once for each of its calling conventions. */
static bool starts_function(const struct go_table *table, u64 address,
			    const char *name)
{
	u32 low = 0, high = table->nr_functions;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (go_table_start(table, middle) < address)
			low = middle + 1;
		else
			high = middle;
	}
	return go_table_start(table, low) == address &&
	       !strcmp(go_table_name(table, low), name);
}

/* runtime.goexit is a no-op, and then a call of runtime.goexit1. */
static bool is_goexit(const struct go_table *table, u64 address)
{
	u32 size = 8;
	const u8 *code = image_peek(table->image, address, &size);
	u64 target;

	if (!code || size < 8)
		return false;
	if (table->image->arch == SFU_X86_64 && sfu_le16(code) == 0xe890)
		target = address + 6 + (s32)sfu_le32(code + 2);
	else if (table->image->arch == SFU_ARM64 &&
		 sfu_le32(code) == 0xaa0003e0 && code[7] >> 2 == 0x25)
		target = address + 4 + ((s32)(sfu_le32(code + 4) << 6) >> 4);
	else
		return false;
	return starts_function(table, target, "runtime.goexit1");
}

/*
 * The header's address of the text may be left to a relocation, or be missing.
 * So it is checked against a function that every program has, and that function
 * is searched for if the check fails.
 */
static bool find_text(struct go_table *table)
{
	const struct sfu_layout *layout = &table->image->layout;
	u32 i, goexit = index_of(table, "runtime.goexit");
	u64 at, offset = go_table_start(table, goexit) - table->text;

	if (goexit == table->nr_functions)
		return table->text;
	if (is_goexit(table, table->text + offset))
		return true;
	for (i = 0; i < layout->nr_code; i++) {
		const struct sfu_segment *code = &layout->code[i];

		for (at = -code->address % FUNCTION_ALIGNMENT;
		     at + offset < sfu_min(code->size, table->image->size);
		     at += FUNCTION_ALIGNMENT) {
			table->text = code->address + at;
			if (is_goexit(table, table->text + offset))
				return true;
		}
	}
	return false;
}

static bool is_sorted(const struct go_table *table)
{
	u32 i;

	for (i = 0; i < table->nr_functions; i++)
		if (sfu_le32(entry_of(table, i)) >
		    sfu_le32(entry_of(table, i + 1)))
			return false;
	return true;
}

static bool open_at(struct go_table *table, u64 offset, u64 size)
{
	const u8 *header;

	if (size < HEADER_SIZE || size > IMAGE_MAX_SECTION)
		return false;
	table->bytes = (struct blob){ allocate(size + 1), size };
	header = table->bytes.data;
	if (image_read(table->image, offset, table->bytes.data, size) &&
	    is_header(table->image, header, size)) {
		table->nr_functions = sfu_le64(header + AT_NR_FUNCTIONS);
		table->text = sfu_le64(header + AT_TEXT);
		table->names = sfu_le64(header + AT_NAMES);
		table->depths = sfu_le64(header + AT_DEPTHS);
		table->functions = sfu_le64(header + AT_FUNCTIONS);
		table->flags_at = sfu_le32(header) == MAGIC_1_18 ?
					  RECORD_AT_FLAGS_1_18 :
					  RECORD_AT_FLAGS_1_20;
		if (is_sorted(table) && find_text(table))
			return true;
	}
	go_table_close(table);
	return false;
}

/* Takes one from *@tries for each header that turns out not to be the table's. */
static bool search_segment(struct go_table *table, const GElf_Phdr *segment,
			   u32 *tries)
{
	u8 chunk[IMAGE_WINDOW * 16];
	u64 at, size, i;

	for (at = -segment->p_vaddr % 8; at + HEADER_SIZE <= segment->p_filesz;
	     at += i) {
		size = sfu_min(sizeof(chunk), segment->p_filesz - at);
		if (!image_read(table->image, segment->p_offset + at, chunk,
				size))
			return false;
		for (i = 0; i + HEADER_SIZE <= size && *tries; i += 8) {
			u64 left = segment->p_filesz - at - i;

			if (!is_header(table->image, chunk + i, left))
				continue;
			if (open_at(table, segment->p_offset + at + i, left))
				return true;
			--*tries;
		}
		if (!*tries)
			break;
	}
	return false;
}

/* Without section headers, only a note tells that a file is Go's. */
static bool has_go_note(struct image *image)
{
	GElf_Phdr header;
	u8 notes[512];
	u64 size;
	int i;

	for (i = 0; gelf_getphdr(image->elf, i, &header); i++) {
		size = sfu_min(header.p_filesz, sizeof(notes));
		if (header.p_type == PT_NOTE &&
		    image_read(image, header.p_offset, notes, size) &&
		    memmem(notes, size, "\4\0\0\0Go\0\0", 8))
			return true;
	}
	return false;
}

bool go_table_open(struct go_table *table, struct image *image)
{
	u32 tries = MAX_CANDIDATES;
	u64 searched = 0;
	GElf_Shdr section;
	GElf_Phdr segment;
	int i;

	*table = (struct go_table){ .image = image };
	if (image_find_section(image, ".gopclntab", &section))
		return section.sh_size <= image->size &&
		       open_at(table, section.sh_offset, section.sh_size);
	if (!image_find_section(image, ".go.buildinfo", &section) &&
	    !has_go_note(image))
		return false;
	/* In a PIE or a library, the table is merged into another section. */
	for (i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD ||
		    segment.p_filesz > 2 * image->size - searched)
			continue;
		searched += segment.p_filesz;
		if (search_segment(table, &segment, &tries))
			return true;
	}
	return false;
}

void go_table_close(struct go_table *table)
{
	free(table->bytes.data);
	table->bytes = (struct blob){ NULL };
}

/* Pairs of a change in depth, zigzag-encoded, and a length of code. */
static u32 read_depths(const struct go_table *table, u64 at, u64 max_size,
		       struct go_function *function)
{
	struct cursor pairs =
		cursor_over(table->bytes.data, table->bytes.size, 0);
	s64 depth = -1;
	u64 end = 0;

	function->depths.count = 0;
	cursor_take(&pairs, at);
	for (;;) {
		u32 change = cursor_uleb(&pairs), length;

		if (!change && end)
			return pairs.failed ? 0 : end;
		depth += change & 1 ? ~(s64)(change >> 1) : change >> 1;
		length = cursor_uleb(&pairs);
		end += (u64)length * quantum(table->image);
		if (!length || end > max_size || llabs(depth) > MAX_DEPTH)
			return 0;
		vector_add(&function->depths, (struct go_depth){ end, depth });
	}
}

bool go_table_read(const struct go_table *table, u32 index,
		   struct go_function *function)
{
	const u8 *record = record_of(table, index);
	const struct sfu_segment *segment;
	u64 size;

	if (!record || !sfu_le32(record + RECORD_AT_DEPTHS))
		return false;
	function->name = go_table_name(table, index);
	function->start = go_table_start(table, index);
	function->flags = record[table->flags_at];
	size = read_depths(table,
			   table->depths + sfu_le32(record + RECORD_AT_DEPTHS),
			   go_table_start(table, index + 1) - function->start,
			   function);
	if (!size || size > table->image->size ||
	    !image_is_code(table->image, function->start, size))
		return false;
	segment = image_segment(table->image, function->start);
	function->code.count = 0;
	vector_reserve(&function->code, size);
	function->code.count = size;
	return segment &&
	       image_read(table->image,
			  function->start - segment->address + segment->offset,
			  function->code.items, size);
}

/* Finds the one in assembly, and not its wrapper. */
bool go_table_find(const struct go_table *table, const char *name,
		   struct go_function *function)
{
	u32 i;

	for (i = 0; i < table->nr_functions; i++)
		if (!strcmp(go_table_name(table, i), name) &&
		    go_table_read(table, i, function) &&
		    function->flags & GO_ASSEMBLY)
			return true;
	return false;
}

void go_function_release(struct go_function *function)
{
	free(function->depths.items);
	free(function->code.items);
}
