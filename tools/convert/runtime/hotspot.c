// SPDX-License-Identifier: GPL-2.0-only
/* Reads the tables in which HotSpot describes its own structures for debuggers. */
#include <stdlib.h>

#include "description.h"

#define MAX_ENTRIES 2048
/* HotSpot 21 leaves this type out of its table. */
#define CONTINUATION_ENTRY_SIZE_21 64

/* The words of an entry, in the table of fields and in that of types. */
enum { TYPE, FIELD, FIELD_TYPE, IS_STATIC, OFFSET, ADDRESS, FIELD_WORDS };
enum { TYPE_SIZE = 4, TYPE_WORDS };

struct tables {
	struct image *image;
	u64 fields_at;
	u64 fields[MAX_ENTRIES][FIELD_WORDS];
	u64 types[MAX_ENTRIES][TYPE_WORDS];
	const char *missing; /* the last name that was not found */
};

static const char *const field_names[SFU_HOTSPOT_NR_FIELDS][2] = {
	[SFU_HOTSPOT_ARRAY_LENGTH] = { "GrowableArrayBase", "_len" },
	[SFU_HOTSPOT_ARRAY_DATA] = { "GrowableArray<int>", "_data" },
	[SFU_HOTSPOT_HEAP_MEMORY] = { "CodeHeap", "_memory" },
	[SFU_HOTSPOT_HEAP_MAP] = { "CodeHeap", "_segmap" },
	[SFU_HOTSPOT_HEAP_SHIFT] = { "CodeHeap", "_log2_segment_size" },
	[SFU_HOTSPOT_SPACE_LOW] = { "VirtualSpace", "_low" },
	[SFU_HOTSPOT_SPACE_HIGH] = { "VirtualSpace", "_high" },
	[SFU_HOTSPOT_QUEUE_BUFFER] = { "StubQueue", "_stub_buffer" },
	[SFU_HOTSPOT_QUEUE_LIMIT] = { "StubQueue", "_buffer_limit" },
	[SFU_HOTSPOT_BLOB_FRAME_SIZE] = { "CodeBlob", "_frame_size" },
	[SFU_HOTSPOT_BLOB_NAME] = { "CodeBlob", "_name" },
	[SFU_HOTSPOT_BLOB_SIZE] = { "CodeBlob", "_size" },
	[SFU_HOTSPOT_BLOB_CODE] = { "CodeBlob", "_code_offset" },
	[SFU_HOTSPOT_BLOB_COMPLETE] = { "CodeBlob", "_frame_complete_offset" },
};

static const char *const java_field_names[SFU_JAVA_NR_FIELDS][2] = {
	[SFU_JAVA_BLOB_METHOD] = { "nmethod", "_method" },
	[SFU_JAVA_BLOB_COMPILE_ID] = { "nmethod", "_compile_id" },
	[SFU_JAVA_METHOD_CONSTANT] = { "Method", "_constMethod" },
	[SFU_JAVA_CONSTANT_POOL] = { "ConstMethod", "_constants" },
	[SFU_JAVA_CONSTANT_NAME] = { "ConstMethod", "_name_index" },
	[SFU_JAVA_POOL_CLASS] = { "ConstantPool", "_pool_holder" },
	[SFU_JAVA_CLASS_NAME] = { "Klass", "_name" },
	[SFU_JAVA_SYMBOL_LENGTH] = { "Symbol", "_length" },
	[SFU_JAVA_SYMBOL_TEXT] = { "Symbol", "_body" },
};

static u64 read_table(struct image *image, u64 variable, u64 *words,
		      size_t count)
{
	u64 table;

	return variable && image_read_relocated(image, variable, &table, 1) &&
			       image_read_relocated(image, table, words, count) ?
		       table :
		       0;
}

static size_t find_field(struct tables *tables, const char *type,
			 const char *name)
{
	size_t i;

	for (i = 0; i < MAX_ENTRIES && tables->fields[i][TYPE]; i++)
		if (image_has_text(tables->image, tables->fields[i][TYPE],
				   type) &&
		    image_has_text(tables->image, tables->fields[i][FIELD],
				   name))
			return i;
	tables->missing = name;
	return 0;
}

/* Returns where the offset of the field will be, once the file is loaded. */
static s32 find_offset(struct tables *tables, const char *type, const char *name)
{
	size_t entry = find_field(tables, type, name);

	return described_address(tables->image,
				 tables->fields_at +
					 8 * (entry * FIELD_WORDS + OFFSET));
}

static u64 find_variable(struct tables *tables, const char *type,
			 const char *name)
{
	u64 address = tables->fields[find_field(tables, type, name)][ADDRESS];

	if (!address)
		tables->missing = name;
	return address;
}

static u32 find_size(struct tables *tables, const char *type)
{
	size_t i;

	for (i = 0; i < MAX_ENTRIES && tables->types[i][TYPE]; i++)
		if (image_has_text(tables->image, tables->types[i][TYPE], type))
			return tables->types[i][TYPE_SIZE];
	tables->missing = type;
	return 0;
}

static u64 find_string(struct tables *tables, const char *text, u32 size)
{
	const struct sfu_segment *segment =
		image_segment(tables->image, tables->fields[0][TYPE]);
	u64 address = segment ? image_search(tables->image, segment->address,
					     segment->size, text, size) :
				0;

	if (!address)
		tables->missing = text;
	return address;
}

static int find_version(struct tables *tables)
{
	u64 address = find_variable(tables, "Abstract_VM_Version",
				    "_vm_major_version");

	return address ? image_word(tables->image, address) : 0;
}

static void fill_in(struct tables *tables, int version, struct sfu_hotspot *to)
{
	static const char adapter_name[] = "I2C/C2I adapters";
	const struct image *image = tables->image;
	size_t i;

	to->code_is_pointer = version == 21;
	for (i = 0; i < SFU_HOTSPOT_NR_FIELDS; i++) {
		bool is_renamed = to->code_is_pointer &&
				  i == SFU_HOTSPOT_BLOB_CODE;

		to->offsets[i] = find_offset(tables, field_names[i][0],
					     is_renamed ? "_code_begin" :
							  field_names[i][1]);
	}
	to->heaps = described_address(image, find_variable(tables, "CodeCache",
							   "_heaps"));
	to->interpreter = described_address(
		image, find_variable(tables, "AbstractInterpreter", "_code"));
	to->call_stub_return =
		described_address(image,
				  find_variable(tables, "StubRoutines",
						"_call_stub_return_address"));
	to->adapter_name = described_address(
		image, find_string(tables, adapter_name, sizeof(adapter_name)));
	to->block_header_size = find_size(tables, "HeapBlock");
	to->continuation_entry_size =
		version == 21 ?
			CONTINUATION_ENTRY_SIZE_21 :
			(find_size(tables, "ContinuationEntry") + 15) & ~15u;
}

static void fill_in_names(struct tables *tables, int version,
			  struct sfu_name_descriptor *to)
{
	struct sfu_java java;
	size_t i;

	for (i = 0; i < SFU_JAVA_NR_FIELDS; i++) {
		bool is_moved = version == 21 && i == SFU_JAVA_BLOB_METHOD;

		java.offsets[i] = find_offset(tables,
					      is_moved ? "CompiledMethod" :
							 java_field_names[i][0],
					      java_field_names[i][1]);
	}
	java.pool_size = find_size(tables, "ConstantPool");
	if (!tables->missing && (version == 21 || version == 25)) {
		to->kind = SFU_NAMES_HOTSPOT;
		to->java = java;
	}
}

/* The tables leave out how frames are laid out, so only tested versions will do. */
bool describe_hotspot(struct image *image, u64 symbol,
		      struct description *description)
{
	struct tables *tables = allocate(sizeof(*tables));
	const char *missing;
	int version;

	tables->image = image;
	tables->fields_at = read_table(image, symbol, *tables->fields,
				       MAX_ENTRIES * FIELD_WORDS);
	read_table(image, image_export(image, "gHotSpotVMTypes"),
		   *tables->types, MAX_ENTRIES * TYPE_WORDS);
	version = find_version(tables);
	fill_in(tables, version, &description->runtime.hotspot);
	missing = tables->missing;
	fill_in_names(tables, version, &description->names);
	free(tables);
	if (version != 21 && version != 25)
		return fail(&description->refusal,
			    "HotSpot %d is not supported: only 21 and 25 are",
			    version);
	return !missing || fail(&description->refusal,
				"HotSpot %d is not supported: it lacks %s",
				version, missing);
}
