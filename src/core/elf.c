// SPDX-License-Identifier: GPL-2.0-only
/* Finds an ELF file's code and its .sframe from untrusted program headers. */
#include <sfu/elf.h>
#include <sfu/format.h>

#define ELF_MAGIC 0x464c457f
#define ELF_HEADER_SIZE 64
#define ELF_AT_CLASS 4
#define ELF_AT_BYTE_ORDER 5
#define ELF_AT_MACHINE 18
#define ELF_AT_PROGRAM_HEADERS 32
#define ELF_AT_ENTRY_SIZE 54
#define ELF_AT_NR_ENTRIES 56
#define ELF_CLASS_64 2
#define ELF_LITTLE_ENDIAN 1
#define ELF_MACHINE_X86_64 62
#define ELF_MACHINE_ARM64 183

#define ENTRY_SIZE 56
#define ENTRY_AT_FLAGS 4
#define ENTRY_AT_OFFSET 8
#define ENTRY_AT_ADDRESS 16
#define ENTRY_AT_FILE_SIZE 32
#define ENTRY_LOAD 1
#define ENTRY_EXECUTABLE 1

static enum sfu_error insert(struct sfu_segment *segments, u32 *count,
			     const struct sfu_segment *segment)
{
	u32 i = *count;

	if (i == SFU_MAX_SEGMENTS)
		return SFU_ERR_ELF_HEADERS;
	for (; i && segments[i - 1].offset > segment->offset; i--)
		segments[i] = segments[i - 1];
	segments[i] = *segment;
	++*count;
	return SFU_OK;
}

static enum sfu_error add_entry(struct sfu_layout *layout, const u8 *entry,
				u64 file_size)
{
	struct sfu_segment segment = {
		.address = sfu_le64(entry + ENTRY_AT_ADDRESS),
		.offset = sfu_min(sfu_le64(entry + ENTRY_AT_OFFSET), file_size),
	};
	u32 type = sfu_le32(entry);

	segment.size = sfu_min(sfu_le64(entry + ENTRY_AT_FILE_SIZE),
			       file_size - segment.offset);
	if (type == SFRAME_SEGMENT_TYPE) {
		layout->sframe = segment;
		layout->has_sframe = true;
	}
	if (type != ENTRY_LOAD || !segment.size)
		return SFU_OK;
	if (segment.address + segment.size < segment.address)
		return SFU_ERR_ELF_HEADERS;
	if (sfu_le32(entry + ENTRY_AT_FLAGS) & ENTRY_EXECUTABLE)
		return insert(layout->code, &layout->nr_code, &segment);
	return insert(layout->data, &layout->nr_data, &segment);
}

static enum sfu_error check_header(const u8 *header, enum sfu_arch arch)
{
	u16 machine = arch == SFU_X86_64 ? ELF_MACHINE_X86_64 :
					   ELF_MACHINE_ARM64;

	if (sfu_le32(header) != ELF_MAGIC)
		return SFU_ERR_NOT_ELF;
	if (header[ELF_AT_CLASS] != ELF_CLASS_64)
		return SFU_ERR_ELF_CLASS;
	if (header[ELF_AT_BYTE_ORDER] != ELF_LITTLE_ENDIAN ||
	    sfu_le16(header + ELF_AT_MACHINE) != machine)
		return SFU_ERR_FOREIGN;
	if (sfu_le16(header + ELF_AT_ENTRY_SIZE) != ENTRY_SIZE ||
	    sfu_le16(header + ELF_AT_NR_ENTRIES) > SFU_MAX_PROGRAM_HEADERS)
		return SFU_ERR_ELF_HEADERS;
	return SFU_OK;
}

enum sfu_error sfu_layout_read(struct sfu_layout *layout,
			       const struct sfu_source *file,
			       enum sfu_arch arch)
{
	u8 buffer[ELF_HEADER_SIZE];
	enum sfu_error error;
	const u8 *bytes;
	u64 offset;
	u16 left;

	layout->nr_code = 0;
	layout->nr_data = 0;
	layout->has_sframe = false;
	bytes = sfu_source_fetch(file, 0, ELF_HEADER_SIZE, buffer, &error);
	if (!bytes)
		return error == SFU_ERR_TRUNCATED ? SFU_ERR_NOT_ELF : error;
	error = check_header(bytes, arch);
	offset = sfu_le64(bytes + ELF_AT_PROGRAM_HEADERS);
	left = sfu_le16(bytes + ELF_AT_NR_ENTRIES);

	for (; left && !error; left--, offset += ENTRY_SIZE) {
		bytes = sfu_source_fetch(file, offset, ENTRY_SIZE, buffer,
					 &error);
		if (bytes)
			error = add_entry(layout, bytes, file->size);
	}
	return error == SFU_ERR_TRUNCATED ? SFU_ERR_ELF_HEADERS : error;
}
