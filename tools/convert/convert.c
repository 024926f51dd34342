// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "cfi.h"
#include "convert.h"
#include "entries.h"
#include "locate.h"
#include "mend.h"
#include "stubs.h"

struct converter {
	struct image *image;
	struct conversion *conversion;
	struct encoder *encoder;
	bool is_go;
	bool reading_go; /* the Go linker's own CFI */
	struct draft held; /* until the function after it is known */
};

const char *convert_source_name(enum convert_source source)
{
	static const char *const names[] = { "eh_frame", "debug_frame", "stubs",
					     "sframe", "code" };

	return names[source];
}

static void flush(struct converter *c)
{
	encoder_add(c->encoder, &c->held);
	c->held.rows.count = 0;
}

static void take_cfi(void *context, struct draft *draft)
{
	struct converter *c = context;
	struct draft spare;

	if (!image_is_code(c->image, draft->start, draft->size))
		return;
	if (c->reading_go) {
		mend_go_function(c->image, draft);
	} else if (!c->conversion->as_written) {
		mend_function(c->image, draft);
		if (c->held.rows.count)
			mend_clone(c->image, &c->held, draft);
	}
	flush(c);
	spare = c->held;
	c->held = *draft;
	*draft = spare;
}

static void read_cfi(struct converter *c, bool is_debug_frame)
{
	struct cfi_source source = { .arch = c->image->arch,
				     .is_debug_frame = is_debug_frame,
				     .found = take_cfi,
				     .context = c };
	struct section section;

	if (!(is_debug_frame ? locate_debug_frame : locate_eh_frame)(c->image,
								     &section))
		return;
	source.bytes = section.bytes;
	source.address = section.address;
	c->reading_go = c->is_go && is_debug_frame;
	c->conversion->invalid_entries += cfi_read(&source);
	flush(c);
	free(section.bytes.data);
}

static void copy_function(struct converter *c, const struct sfu_sframe *sframe,
			  const struct sfu_function *function)
{
	struct sfu_row_reader reader = sfu_rows_of(sframe, function);
	struct sfu_row row;

	draft_reset(&c->held, function->start, function->size);
	c->held.repeat = function->repeat;
	c->held.signal = function->signal;
	c->held.key_b = function->key_b;
	while (sfu_row_next(&reader, &row)) {
		row.rule.flags &= ~SFU_RULE_INTERRUPTED;
		if (row.start <
		    sfu_min(function->repeat ?: U32_MAX, function->size))
			draft_add(&c->held, row.start, &row.rule);
	}
	flush(c);
}

/* All or nothing, by the same test that the module applies. */
static void read_native(struct converter *c)
{
	const struct sfu_layout *layout = &c->image->layout;
	struct sfu_function function;
	struct sfu_sframe sframe;
	struct sfu_source source;
	struct section section;
	struct sfu_table *table;
	u32 i;

	if (!image_load_sframe(c->image, &section))
		return;
	source = blob_source(&section.bytes);
	if (!sfu_sframe_open(&sframe, &source, section.address) &&
	    sframe.arch == c->image->arch &&
	    !sfu_table_build(&sframe, layout->code, layout->nr_code,
			     &heap_allocator, &table)) {
		free(table);
		for (i = 0; i < sframe.nr_functions; i++)
			if (!sfu_sframe_function(&sframe, i, &function))
				copy_function(c, &sframe, &function);
	}
	free(section.bytes.data);
}

static void analyse_code(struct converter *c)
{
	struct flow *flow = flow_create(c->image, c->encoder);

	/* Go code is for the frame pointer; see mend_go_function(). */
	entries_find(c->image, !c->is_go, flow);
	flow_finish(flow);
}

static void read_source(struct converter *c, enum convert_source source)
{
	if (source == CONVERT_EH_FRAME || source == CONVERT_DEBUG_FRAME)
		read_cfi(c, source == CONVERT_DEBUG_FRAME);
	else if (source == CONVERT_STUBS)
		stubs_find(c->image, c->encoder);
	else if (source == CONVERT_SFRAME)
		read_native(c);
	else
		analyse_code(c);
	c->conversion->functions[source] = encoder_seal(c->encoder);
}

/* A separate debug file keeps the headers of code that it does not hold. */
static bool has_code(struct image *image)
{
	GElf_Shdr text;

	return image->layout.nr_code &&
	       !(image_find_section(image, ".text", &text) &&
		 text.sh_type == SHT_NOBITS);
}

/* An executable segment may hold constants too; only sections can tell. */
static u64 count_code(struct image *image)
{
	u64 in_sections = 0, in_segments = 0;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	u32 i;

	while ((section = elf_nextscn(image->elf, section)))
		if (gelf_getshdr(section, &header) &&
		    header.sh_flags & SHF_EXECINSTR &&
		    image_is_code(image, header.sh_addr, header.sh_size))
			in_sections += header.sh_size;
	for (i = 0; i < image->layout.nr_code; i++)
		in_segments += image->layout.code[i].size;
	return in_sections ?: in_segments;
}

static bool is_truncated(struct image *image)
{
	GElf_Phdr header;
	int i;

	for (i = 0; gelf_getphdr(image->elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_filesz &&
		    (header.p_offset > image->size ||
		     header.p_filesz > image->size - header.p_offset))
			return true;
	return false;
}

bool convert(struct image *image, struct conversion *conversion,
	     struct fault *fault)
{
	struct converter c = { .image = image,
			       .conversion = conversion,
			       .encoder = &conversion->encoder };
	u32 i, nr_sources = conversion->as_written ? 1 : CONVERT_NR_SOURCES;
	GElf_Shdr header;

	conversion->encoder = (struct encoder){ .arch = image->arch,
						.strict = conversion->strict };
	if (is_truncated(image))
		return fail(fault, "a truncated ELF file");
	if (!has_code(image))
		return fail(fault, "the file holds no code");
	conversion->code_bytes = count_code(image);
	c.is_go = image_find_section(image, ".go.buildinfo", &header);
	for (i = 0; i < nr_sources; i++)
		read_source(&c, i);
	free(c.held.rows.items);

	if (encoder_size(c.encoder) > SFU_MAX_SFRAME_SIZE)
		return fail(fault, "its table would exceed the limit of %u MiB",
			    SFU_MAX_SFRAME_SIZE >> 20);
	if (!c.encoder->index.count)
		return fail(fault, "no unwind information%s",
			    conversion->invalid_entries ? " that is valid" : "");
	return true;
}
