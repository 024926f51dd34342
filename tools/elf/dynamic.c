// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "dynamic.h"

#define MAX_CHAIN 4096

u32 image_word(struct image *image, u64 address)
{
	u32 size = sizeof(u32);
	const u8 *bytes = image_peek(image, address, &size);

	return bytes && size == sizeof(u32) ? sfu_le32(bytes) : 0;
}

bool image_has_text(struct image *image, u64 address, const char *text)
{
	return image_matches(image, address, text, strlen(text) + 1);
}

static u64 address_if_named(struct image *image, u64 index, const char *name)
{
	u32 size = sizeof(Elf64_Sym);
	u64 symbols, names;
	const u8 *bytes;
	Elf64_Sym symbol;

	if (!image_dynamic_tag(image, DT_SYMTAB, &symbols) ||
	    !image_dynamic_tag(image, DT_STRTAB, &names))
		return 0;
	bytes = image_peek(image, symbols + index * sizeof(symbol), &size);
	if (!bytes || size != sizeof(symbol))
		return 0;
	memcpy(&symbol, bytes, sizeof(symbol));
	return symbol.st_shndx != SHN_UNDEF &&
			       image_has_text(image, names + symbol.st_name,
					      name) ?
		       symbol.st_value :
		       0;
}

static u64 search_gnu_hash(struct image *image, u64 table, const char *name)
{
	u32 nr_buckets = image_word(image, table),
	    first = image_word(image, table + 4);
	u64 buckets = table + 16 + 8ull * image_word(image, table + 8),
	    found = 0;
	u32 hash = elf_gnu_hash(name), index, entry = 0, left = MAX_CHAIN;

	index = nr_buckets ? image_word(image,
					buckets + 4ull * (hash % nr_buckets)) :
			     0;
	for (; index && !found && !(entry & 1) && left--; index++) {
		entry = image_word(image, buckets + 4ull * nr_buckets +
						  4ull * (index - first));
		if ((entry | 1) == (hash | 1))
			found = address_if_named(image, index, name);
	}
	return found;
}

static u64 search_hash(struct image *image, u64 table, const char *name)
{
	u64 nr_buckets = image_word(image, table), found = 0, next;
	u32 index, left = MAX_CHAIN;

	if (!nr_buckets)
		return 0;
	for (next = elf_hash(name) % nr_buckets;
	     !found && left-- &&
	     (index = image_word(image, table + 8 + 4 * next));
	     next = nr_buckets + index)
		found = address_if_named(image, index, name);
	return found;
}

u64 image_export(struct image *image, const char *name)
{
	u64 table;

	if (image_dynamic_tag(image, DT_GNU_HASH, &table))
		return search_gnu_hash(image, table, name);
	return image_dynamic_tag(image, DT_HASH, &table) ?
		       search_hash(image, table, name) :
		       0;
}

static bool read_loaded(struct image *image, u64 address, u64 size,
			struct blob *blob)
{
	const struct sfu_segment *segment = image_segment(image, address);
	u64 done = segment ? address - segment->address : 0;

	return segment &&
	       image_read_blob(image, segment->offset + done,
			       sfu_min(size, segment->size - done), blob);
}

bool image_read_relocated(struct image *image, u64 address, u64 *words,
			  size_t count)
{
	u32 relative = image->arch == SFU_X86_64 ? R_X86_64_RELATIVE :
						   R_AARCH64_RELATIVE;
	const Elf64_Rela *entries;
	struct blob blob;
	u64 at, size, i;

	if (!read_loaded(image, address, count * sizeof(*words), &blob))
		return false;
	memset(words, 0, count * sizeof(*words));
	memcpy(words, blob.data, blob.size);
	free(blob.data);
	/* Packed relocations have their addends in place already. */
	if (!image_dynamic_tag(image, DT_RELA, &at) ||
	    !image_dynamic_tag(image, DT_RELASZ, &size) ||
	    !read_loaded(image, at, size, &blob))
		return true;
	entries = (void *)blob.data;
	for (i = 0; i < blob.size / sizeof(*entries); i++) {
		at = (entries[i].r_offset - address) / sizeof(*words);
		if (at < count && ELF64_R_TYPE(entries[i].r_info) == relative)
			words[at] = entries[i].r_addend;
	}
	free(blob.data);
	return true;
}
