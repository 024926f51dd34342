// SPDX-License-Identifier: GPL-2.0-only
/* SFrame headers and function descriptors, and lookup without a flat table. */
#include <sfu/format.h>
#include <sfu/sframe.h>

/*
 * V1 has no field for the period of repeating rows. Only the x86 PLT used them.
 */
#define V1_REPEAT 16

static enum sfu_error check_identity(struct sfu_sframe *sframe, const u8 *header)
{
	static const u8 known_flags[] = {
		[1] = SFRAME_SORTED | SFRAME_FRAME_POINTER,
		[2] = SFRAME_SORTED | SFRAME_FRAME_POINTER |
		      SFRAME_FIELD_RELATIVE,
		[3] = SFRAME_SORTED | SFRAME_FIELD_RELATIVE,
	};
	static const u8 entry_sizes[] = { 0, SFRAME_V1_ENTRY_SIZE,
					  SFRAME_V2_ENTRY_SIZE,
					  SFRAME_V3_ENTRY_SIZE };
	u8 abi = header[SFRAME_AT_ABI];

	if (sfu_le16(header) != SFRAME_MAGIC)
		return SFU_ERR_MAGIC;
	sframe->version = header[SFRAME_AT_VERSION];
	if (sframe->version < 1 || sframe->version > 3)
		return SFU_ERR_VERSION;
	sframe->entry_size = entry_sizes[sframe->version];
	sframe->flags = header[SFRAME_AT_FLAGS];
	if (sframe->flags & ~known_flags[sframe->version])
		return SFU_ERR_FLAGS;
	if (abi != SFU_X86_64 && abi != SFU_ARM64)
		return SFU_ERR_ABI;
	sframe->arch = abi;
	if (header[SFRAME_AT_FIXED_FP] ||
	    (s8)header[SFRAME_AT_FIXED_RA] != -sfu_call_push(abi))
		return SFU_ERR_ABI;
	return SFU_OK;
}

static enum sfu_error check_layout(struct sfu_sframe *sframe, const u8 *header)
{
	u64 body = SFRAME_HEADER_SIZE + header[SFRAME_AT_AUX_SIZE];
	u64 index_end;

	sframe->nr_functions = sfu_le32(header + SFRAME_AT_NR_FUNCTIONS);
	sframe->nr_rows = sfu_le32(header + SFRAME_AT_NR_ROWS);
	sframe->data_size = sfu_le32(header + SFRAME_AT_DATA_SIZE);
	sframe->index_offset = body + sfu_le32(header + SFRAME_AT_INDEX_OFFSET);
	sframe->data_offset = body + sfu_le32(header + SFRAME_AT_DATA_OFFSET);
	sframe->size = sframe->data_offset + sframe->data_size;
	index_end = sframe->index_offset +
		    (u64)sframe->nr_functions * sframe->entry_size;

	/* No row is shorter than two bytes. */
	if (index_end > sframe->data_offset ||
	    sframe->nr_rows > sframe->data_size / 2)
		return SFU_ERR_LAYOUT;
	if (sframe->size > sframe->source.size)
		return SFU_ERR_TRUNCATED;
	if (sframe->size > SFU_MAX_SFRAME_SIZE)
		return SFU_ERR_TOO_LARGE;
	if (sframe->nr_functions > 1 && !(sframe->flags & SFRAME_SORTED))
		return SFU_ERR_UNSORTED;
	return SFU_OK;
}

static enum sfu_error check_extension(struct sfu_sframe *sframe)
{
	u8 buffer[SFU_EXT_HEADER_SIZE];
	enum sfu_error error;
	const u8 *aux;

	if (sframe->version != 3 || sframe->aux_size < sizeof(buffer))
		return SFU_OK;
	aux = sfu_source_fetch(&sframe->source, SFRAME_HEADER_SIZE,
			       sizeof(buffer), buffer, &error);
	if (!aux)
		return error;
	if ((sfu_le32(aux) & 0xffffff) != SFU_EXT_MAGIC)
		return SFU_OK;
	sframe->extension = aux[3];
	if (!sframe->extension || sframe->extension > SFU_EXT_VERSION)
		return SFU_ERR_VERSION;
	return SFU_OK;
}

enum sfu_error sfu_sframe_open(struct sfu_sframe *sframe,
			       const struct sfu_source *source, u64 address)
{
	u8 buffer[SFRAME_HEADER_SIZE];
	enum sfu_error error;
	const u8 *header;

	*sframe = (struct sfu_sframe){ .source = *source, .address = address };
	if (!source->size)
		return SFU_ERR_EMPTY;
	header = sfu_source_fetch(source, 0, sizeof(buffer), buffer, &error);
	if (!header)
		return error;
	error = check_identity(sframe, header) ?: check_layout(sframe, header);
	sframe->aux_size = header[SFRAME_AT_AUX_SIZE];
	return error ?: check_extension(sframe);
}

/* @at counts from the end of the extension's header. */
static bool read_descriptor(const struct sfu_sframe *sframe, u32 at, void *to,
			    u32 size)
{
	const u8 *bytes = NULL;
	enum sfu_error error;

	at += SFU_EXT_HEADER_SIZE;
	if (sframe->extension > 1 && sframe->aux_size >= at + size)
		bytes = sfu_source_fetch(&sframe->source,
					 SFRAME_HEADER_SIZE + at, size, to,
					 &error);
	if (bytes)
		__builtin_memmove(to, bytes, size);
	return bytes;
}

void sfu_sframe_descriptors(const struct sfu_sframe *sframe,
			    struct sfu_runtime *runtime,
			    struct sfu_name_descriptor *names)
{
	if (!read_descriptor(sframe, 0, runtime, sizeof(*runtime)) ||
	    runtime->kind >= SFU_NR_RUNTIMES)
		*runtime = (struct sfu_runtime){ .kind = SFU_RUNTIME_NONE };
	if (!read_descriptor(sframe, sizeof(*runtime), names, sizeof(*names)) ||
	    names->kind >= SFU_NR_NAMES_KINDS)
		*names = (struct sfu_name_descriptor){ .kind = SFU_NAMES_NONE };
}

/* Fills in the function's bounds, and returns its index entry. */
static const u8 *fetch_entry(const struct sfu_sframe *sframe, u32 index,
			     struct sfu_function *function, u8 *buffer,
			     enum sfu_error *error)
{
	u64 offset = sframe->index_offset + (u64)index * sframe->entry_size;
	const u8 *entry = sfu_source_fetch(&sframe->source, offset,
					   sframe->entry_size, buffer, error);

	if (!entry)
		return NULL;
	*function = (struct sfu_function){ .start = sframe->address };
	if (sframe->flags & SFRAME_FIELD_RELATIVE)
		function->start += offset;
	if (sframe->version == 3) {
		function->start += sfu_le64(entry);
		entry += 8;
	} else {
		function->start += (s32)sfu_le32(entry);
		entry += 4;
	}
	function->size = sfu_le32(entry);
	function->rows = sfu_le32(entry + 4);
	return entry + 8;
}

static enum sfu_error decode_info(struct sfu_function *function, u8 info,
				  u8 repeat)
{
	u8 width = info & SFRAME_INFO_START_WIDTH;

	if (width > 2 || (info & SFRAME_INFO_REPEATS && !repeat))
		return SFU_ERR_FUNCTION;
	function->start_width = 1 << width;
	function->repeat = info & SFRAME_INFO_REPEATS ? repeat : 0;
	function->key_b = info & SFRAME_INFO_KEY_B;
	return SFU_OK;
}

/* The notes end at @end, and the function's layout comes before them. */
static enum sfu_error find_notes(const struct sfu_sframe *sframe,
				 struct sfu_function *function, u32 end)
{
	bool v1 = sframe->extension == 1;
	u32 layout_size = v1 ? 0 : SFU_EXT_LAYOUT_SIZE(sframe->arch);
	u32 size = function->nr_rows *
		   (v1 ? 1 : SFU_EXT_NOTE_SIZE(sframe->arch));
	enum sfu_error error;
	const u8 *layout;
	u8 buffer[8];

	if (size + layout_size > end)
		return SFU_ERR_FUNCTION;
	function->has_notes = true;
	function->notes = end - size;
	layout = sfu_source_fetch(&sframe->source,
				  sframe->data_offset + function->notes -
					  layout_size,
				  layout_size, buffer, &error);
	if (!layout)
		return error;
	while (layout_size--)
		function->layout = function->layout << 8 | layout[layout_size];
	return SFU_OK;
}

static enum sfu_error decode_v3_attributes(const struct sfu_sframe *sframe,
					   struct sfu_function *function)
{
	u8 buffer[SFRAME_V3_ATTRIBUTES_SIZE];
	u32 offset = function->rows;
	const u8 *attributes;
	enum sfu_error error;

	if (sframe->data_size - offset < sizeof(buffer))
		return SFU_ERR_FUNCTION;
	attributes = sfu_source_fetch(&sframe->source,
				      sframe->data_offset + offset,
				      sizeof(buffer), buffer, &error);
	if (!attributes)
		return error;
	function->rows = offset + sizeof(buffer);
	function->nr_rows = sfu_le16(attributes);
	function->signal = attributes[2] & SFRAME_INFO_SIGNAL;
	function->type = attributes[3] & SFRAME_INFO2_TYPE;
	if (function->type > SFRAME_TYPE_FLEX &&
	    !(sframe->extension && function->type == SFU_EXT_TYPE))
		return SFU_ERR_FUNCTION;
	if (sframe->extension && attributes[3] & SFU_EXT_INFO2_NOTES) {
		error = find_notes(sframe, function, offset);
		if (error)
			return error;
	}
	return decode_info(function, attributes[2], attributes[4]);
}

enum sfu_error sfu_sframe_function(const struct sfu_sframe *sframe, u32 index,
				   struct sfu_function *function)
{
	u8 buffer[SFRAME_V2_ENTRY_SIZE];
	enum sfu_error error;
	const u8 *rest = fetch_entry(sframe, index, function, buffer, &error);

	if (!rest)
		return error;
	if (function->rows > sframe->data_size ||
	    function->start + function->size < function->start)
		return SFU_ERR_FUNCTION;
	if (sframe->version == 3)
		return decode_v3_attributes(sframe, function);
	function->nr_rows = sfu_le32(rest);
	return decode_info(function, rest[4],
			   sframe->version == 1 ? V1_REPEAT : rest[5]);
}

/* Counts the functions that start at or before @address. */
static enum sfu_error count_up_to(const struct sfu_sframe *sframe, u64 address,
				  u32 *count)
{
	u32 low = 0, high = sframe->nr_functions;
	u8 buffer[SFRAME_V2_ENTRY_SIZE];
	struct sfu_function function;
	enum sfu_error error;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (!fetch_entry(sframe, middle, &function, buffer, &error))
			return error;
		if (function.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	*count = low;
	return SFU_OK;
}

static enum sfu_error find_row(const struct sfu_sframe *sframe,
			       const struct sfu_function *function, u32 offset,
			       struct sfu_rule *rule)
{
	struct sfu_row_reader reader = sfu_rows_of(sframe, function);
	struct sfu_row row;

	if (function->repeat)
		offset %= function->repeat;
	while (sfu_row_next(&reader, &row) && row.start <= offset)
		*rule = row.rule;
	return reader.error;
}

/*
 * At worst, this takes time linear in the section's size. A caller that needs a
 * tighter bound makes the source's reads fail after a limit.
 */
enum sfu_error sfu_sframe_find(const struct sfu_sframe *sframe, u64 address,
			       struct sfu_rule *rule)
{
	struct sfu_function function;
	u32 count = 0;
	enum sfu_error error = count_up_to(sframe, address, &count);

	*rule = (struct sfu_rule){ .kind = SFU_RULE_NONE };
	while (!error && count--) {
		error = sfu_sframe_function(sframe, count, &function);
		/* Empty functions sort among the real ones; look past them. */
		if (error || !function.size)
			continue;
		if (address - function.start >= function.size)
			break;
		return find_row(sframe, &function, address - function.start,
				rule);
	}
	return error;
}
