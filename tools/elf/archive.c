// SPDX-License-Identifier: GPL-2.0-only
/* Finds the ELF files inside an untrusted file. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "archive.h"

#define SMALLEST_PAGE 4096
#define MAX_MEMBERS 4096
#define MAX_MEMBER_SIZE (1u << 30)
/* A search gives up after this much without a member, to keep other files cheap. */
#define MAX_SEARCH (16 << 20)

#define ZIP_END_MAGIC 0x06054b50
#define ZIP_END_SIZE 22
#define ZIP_END_AT_DIRECTORY_SIZE 12
#define ZIP_END_AT_DIRECTORY 16
#define ZIP_MAX_COMMENT 65535
#define ZIP_MAX_DIRECTORY (32 << 20)

#define ZIP_ENTRY_MAGIC 0x02014b50
#define ZIP_ENTRY_SIZE 46
#define ZIP_ENTRY_AT_METHOD 10
#define ZIP_ENTRY_AT_LENGTHS 28 /* of the name, extra field and comment */
#define ZIP_ENTRY_AT_HEADER 42
#define ZIP_STORED 0

#define ZIP_HEADER_SIZE 30
#define ZIP_HEADER_AT_LENGTHS 26 /* of the name and extra field */

/* The caller frees the result, which is NULL if the bytes cannot be read. */
static void *read_part(const struct archive *archive, u64 offset, u64 size)
{
	void *bytes;

	if (!size || offset > archive->size || size > archive->size - offset)
		return NULL;
	bytes = allocate(size);
	if (read_at(archive->fd, bytes, size, offset))
		return bytes;
	free(bytes);
	return NULL;
}

/* Raises *@end to cover a part of an ELF file, without overflowing. */
static void include_part(u64 *end, u64 offset, u64 size)
{
	if (size)
		*end = sfu_max(*end, sfu_min(offset, INT64_MAX) +
					     sfu_min(size, INT64_MAX));
}

/* The size of the ELF file at @offset, going by its headers; 0 if there is none. */
static u64 measure_elf(const struct archive *archive, u64 offset)
{
	u64 room = archive->size - offset, end = sizeof(Elf64_Ehdr);
	u64 segments_size, sections_size, i;
	Elf64_Phdr *segments;
	Elf64_Shdr *sections;
	Elf64_Ehdr header;

	if (!read_at(archive->fd, &header, sizeof(header), offset) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64)
		return 0;
	segments_size = header.e_phnum * sizeof(*segments);
	sections_size = header.e_shnum * sizeof(*sections);
	include_part(&end, header.e_phoff, segments_size);
	include_part(&end, header.e_shoff, sections_size);
	if (end > room)
		return 0;

	segments = read_part(archive, offset + header.e_phoff, segments_size);
	for (i = 0; segments && i < header.e_phnum; i++)
		include_part(&end, segments[i].p_offset, segments[i].p_filesz);
	sections = read_part(archive, offset + header.e_shoff, sections_size);
	for (i = 0; sections && i < header.e_shnum; i++)
		if (sections[i].sh_type != SHT_NOBITS)
			include_part(&end, sections[i].sh_offset,
				     sections[i].sh_size);
	free(segments);
	free(sections);
	return sfu_min(end, room);
}

static u64 end_of_members(const struct archive *archive)
{
	const struct member *items = archive->members.items;
	size_t count = archive->members.count;

	return count ? items[count - 1].offset + items[count - 1].size : 0;
}

static void try_offset(struct archive *archive, u64 offset)
{
	struct member member = { offset };

	if (offset % SMALLEST_PAGE || offset < end_of_members(archive) ||
	    offset >= archive->size || archive->members.count == MAX_MEMBERS)
		return;
	member.size = measure_elf(archive, offset);
	if (member.size)
		vector_add(&archive->members, member);
}

/*
 * Reads a zip's directory, which only a comment follows. The offsets in it count
 * from *@base, which is above 0 if something was put in front of the zip.
 */
static bool read_zip_directory(const struct archive *archive,
			       struct blob *directory, u64 *base)
{
	u64 size = sfu_min(archive->size, ZIP_END_SIZE + ZIP_MAX_COMMENT);
	u8 *tail = read_part(archive, archive->size - size, size);
	s64 at = tail ? (s64)size - ZIP_END_SIZE : -1;
	u64 start;

	*directory = (struct blob){ NULL };
	while (at >= 0 && sfu_le32(tail + at) != ZIP_END_MAGIC)
		at--;
	if (at >= 0) {
		directory->size =
			sfu_le32(tail + at + ZIP_END_AT_DIRECTORY_SIZE);
		start = archive->size - size + at - directory->size;
		*base = start - sfu_le32(tail + at + ZIP_END_AT_DIRECTORY);
		if (directory->size <= ZIP_MAX_DIRECTORY)
			directory->data =
				read_part(archive, start, directory->size);
	}
	free(tail);
	return directory->data;
}

static void try_zip_entry(struct archive *archive, const u8 *entry, u64 base)
{
	u64 at = base + sfu_le32(entry + ZIP_ENTRY_AT_HEADER);
	u8 header[ZIP_HEADER_SIZE];

	if (sfu_le16(entry + ZIP_ENTRY_AT_METHOD) == ZIP_STORED &&
	    read_at(archive->fd, header, sizeof(header), at))
		try_offset(archive,
			   at + sizeof(header) +
				   sfu_le16(header + ZIP_HEADER_AT_LENGTHS) +
				   sfu_le16(header + ZIP_HEADER_AT_LENGTHS + 2));
}

/* A zip says where its members are, however far apart. False if this is no zip. */
static bool list_zip(struct archive *archive)
{
	struct blob directory;
	const u8 *entry;
	u64 base, at = 0;

	if (!read_zip_directory(archive, &directory, &base))
		return false;
	while (at + ZIP_ENTRY_SIZE <= directory.size) {
		entry = directory.data + at;
		if (sfu_le32(entry) != ZIP_ENTRY_MAGIC)
			break;
		try_zip_entry(archive, entry, base);
		at += ZIP_ENTRY_SIZE + sfu_le16(entry + ZIP_ENTRY_AT_LENGTHS) +
		      sfu_le16(entry + ZIP_ENTRY_AT_LENGTHS + 2) +
		      sfu_le16(entry + ZIP_ENTRY_AT_LENGTHS + 4);
	}
	free(directory.data);
	return at;
}

/* For any other format: looks for an ELF header at each page boundary. */
static void search_pages(struct archive *archive)
{
	u64 at;

	for (at = SMALLEST_PAGE;
	     at < sfu_min(archive->size, end_of_members(archive) + MAX_SEARCH);
	     at += SMALLEST_PAGE)
		try_offset(archive, at);
}

bool archive_open(struct archive *archive, int fd, const char *path)
{
	off_t size = file_size(fd);

	*archive = (struct archive){ fd, path, size < 0 ? 0 : size };
	try_offset(archive, 0);
	/* An ordinary ELF file has nothing after its end. */
	if (end_of_members(archive) < archive->size && !list_zip(archive))
		search_pages(archive);
	if (archive->members.count &&
	    archive->members.items[archive->members.count - 1].offset)
		return true;
	archive_close(archive);
	return false;
}

void archive_close(struct archive *archive)
{
	free(archive->members.items);
}

struct image *archive_open_member(const struct archive *archive,
				  const struct member *member)
{
	struct error_message ignored;
	struct image *image = NULL;
	void *bytes = NULL;

	/* Opened as a file, it keeps its debug file and needs no copy. */
	if (!member->offset)
		return image_open(archive->fd, archive->path, &ignored);
	if (member->size <= MAX_MEMBER_SIZE)
		bytes = read_part(archive, member->offset, member->size);
	if (bytes)
		image = image_open_memory(bytes, member->size, &ignored);
	free(bytes);
	return image;
}
