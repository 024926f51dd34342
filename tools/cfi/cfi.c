// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The entries of a CFI section: CIEs, and the FDEs that refer to them. */
#include <stdlib.h>
#include <string.h>

#include "cfi.h"

#define CACHED_CIES 64
/* Bounds the work, since a CIE may be parsed again for each FDE. */
#define MAX_CIE_SIZE 4096

struct entry {
	struct cursor body;
	bool is_cie;
	u64 cie_offset;
};

struct reader {
	const struct cfi_source *source;
	struct {
		u64 offset_plus_one;
		struct cfi_cie cie;
	} cache[CACHED_CIES];
	struct row_list list;
};

static struct cursor section_from(const struct cfi_source *source, u64 offset)
{
	struct cursor cursor = cursor_over(source->bytes.data,
					   source->bytes.size, source->address);

	cursor_take(&cursor, offset);
	return cursor;
}

/* False at the terminator, or if @section has failed. */
static bool next_entry(const struct cfi_source *source, struct cursor *section,
		       struct entry *entry)
{
	u64 length = cursor_fixed(section, 4), id, id_offset;
	bool wide = length == U32_MAX;

	if (wide)
		length = cursor_fixed(section, 8);
	if (!length)
		return false;
	entry->body = cursor_take(section, length);
	id_offset = cursor_address(&entry->body) - source->address;
	wide &= source->is_debug_frame;
	id = cursor_fixed(&entry->body, wide ? 8 : 4);
	if (source->is_debug_frame) {
		entry->is_cie = id == (wide ? U64_MAX : U32_MAX);
		entry->cie_offset = id;
	} else {
		entry->is_cie = !id;
		entry->cie_offset = id_offset - id;
	}
	return !section->failed;
}

static bool parse_augmentation(const char *letters, struct cursor *body,
			       struct cfi_cie *cie)
{
	struct cursor data;

	if (*letters != 'z')
		return !*letters;
	cie->has_augmentation = true;
	data = cursor_take(body, cursor_uleb(body));
	while (*++letters) {
		if (*letters == 'R')
			cie->pointer_encoding = cursor_fixed(&data, 1);
		else if (*letters == 'P')
			cursor_number(&data, cursor_fixed(&data, 1));
		else if (*letters == 'L')
			cursor_fixed(&data, 1);
		else if (*letters == 'S')
			cie->signal = true;
		else if (*letters == 'B')
			cie->key_b = true;
		else if (*letters != 'G') /* tagged stack frames */
			return false;
	}
	return !data.failed;
}

static bool parse_cie(const struct cfi_source *source, struct cursor body,
		      struct cfi_cie *cie)
{
	u8 version = cursor_fixed(&body, 1);
	const char *letters = (const char *)body.next;

	*cie = (struct cfi_cie){ .arch = source->arch };
	cursor_take(&body, strnlen(letters, cursor_left(&body)) + 1);
	if (body.failed || (version != 1 && version != 3 && version != 4))
		return false;
	/* The sizes of an address and of a segment selector. */
	if (version == 4 && cursor_fixed(&body, 2) != 8)
		return false;
	cie->code_alignment = cursor_uleb(&body);
	cie->data_alignment = cursor_sleb(&body);
	cie->ra_column = version == 1 ? cursor_fixed(&body, 1) :
					cursor_uleb(&body);
	return parse_augmentation(letters, &body, cie) && !body.failed &&
	       cie->code_alignment <= U16_MAX &&
	       cfi_execute(cie, body, source, NULL);
}

static struct cfi_cie *find_cie(struct reader *reader, u64 offset)
{
	typeof(&reader->cache[0]) cached =
		&reader->cache[offset / 4 % CACHED_CIES];
	struct cursor section;
	struct entry entry;

	if (offset >= reader->source->bytes.size)
		return NULL;
	if (cached->offset_plus_one == offset + 1)
		return &cached->cie;
	cached->offset_plus_one = 0;
	section = section_from(reader->source, offset);
	if (!next_entry(reader->source, &section, &entry) || !entry.is_cie ||
	    cursor_left(&entry.body) > MAX_CIE_SIZE ||
	    !parse_cie(reader->source, entry.body, &cached->cie))
		return NULL;
	cached->offset_plus_one = offset + 1;
	return &cached->cie;
}

static bool read_fde(struct reader *reader, struct entry *entry)
{
	struct cfi_cie *cie = find_cie(reader, entry->cie_offset);
	struct cursor *body = &entry->body;
	struct row_list *list = &reader->list;
	u64 start, size;

	if (!cie)
		return false;
	start = cursor_pointer(body, cie->pointer_encoding);
	size = cursor_number(body, cie->pointer_encoding);
	if (cie->has_augmentation)
		cursor_take(body, cursor_uleb(body));
	if (body->failed || size > U32_MAX)
		return false;
	/* A linker zeroes the FDE of a function that it has discarded. */
	if (!size || !start)
		return true;
	row_list_reset(list, start, size);
	list->signal = cie->signal;
	list->key_b = cie->key_b;
	if (!cfi_execute(cie, *body, reader->source, list))
		return false;
	reader->source->found(reader->source->context, list);
	return true;
}

u64 cfi_read(const struct cfi_source *source)
{
	struct reader *reader = allocate(sizeof(*reader));
	struct cursor section = section_from(source, 0);
	struct entry entry;
	u64 invalid = 0;

	reader->source = source;
	while (cursor_left(&section) >= 4) {
		if (next_entry(source, &section, &entry))
			invalid += !entry.is_cie && !read_fde(reader, &entry);
		else if (!source->is_debug_frame)
			break;
	}
	free(reader->list.rows.items);
	free(reader);
	return invalid + section.failed;
}
