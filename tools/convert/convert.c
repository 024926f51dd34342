// SPDX-License-Identifier: GPL-2.0-only
/* Runs each source of rules over a file, most trusted first. */
#include <stdlib.h>

#include "cfi/cfi.h"
#include "convert.h"
#include "convert/analysis/entries.h"
#include "convert/analysis/out_of_line.h"
#include "convert/analysis/runtime_code.h"
#include "convert/analysis/suspect.h"
#include "convert/analysis/verify.h"
#include "convert/runtime/describe.h"
#include "detours.h"
#include "fixup.h"
#include "go.h"
#include "locate.h"
#include "stubs.h"
#include "switch_fixup.h"

struct converter {
	struct image *image;
	struct conversion *conversion;
	struct encoder *encoder;
	VECTOR(struct sfu_segment) code;
	/* Code for which a rule must not be inferred. */
	VECTOR(struct sfu_segment) no_inference;
	struct detours detours;
	struct description description;
	struct analysis *analysis;
	struct suspect_finder suspects;
	struct verifier *verifier;
	bool is_go;
	bool checks_out_of_line;
	bool reading_go; /* the CFI being read is the Go linker's */
	/* The last function, kept for fix_up_pair() until the next is read. */
	struct row_list previous;
};

const char *convert_source_name(enum convert_source source)
{
	static const char *const names[] = { "eh_frame",    "gopclntab",
					     "debug_frame", "stubs",
					     "sframe",	    "code" };

	return names[source];
}

static void flush(struct converter *c)
{
	encoder_add(c->encoder, &c->previous);
	c->previous.rows.count = 0;
}

/* The middle of a function is no place to guess that another begins. */
static void note_holes(struct converter *c, const struct row_list *list)
{
	const struct sfu_row *rows = list->rows.items;
	size_t i;

	for (i = 1; i < list->rows.count; i++)
		if (rows[i].rule.kind == SFU_RULE_NONE)
			vector_add(&c->no_inference,
				   (struct sfu_segment){
					   list->start + rows[i].start, 0,
					   row_list_row_end(list, i) -
						   rows[i].start });
}

static void take_cfi(void *context, struct row_list *list)
{
	struct converter *c = context;
	struct row_list spare;

	if (!image_is_code(c->image, list->start, list->size))
		return;
	if (c->reading_go) {
		fix_up_go_function(c->image, list);
	} else if (!c->conversion->as_written) {
		fix_up_switches(c->image, list);
		fix_up_function(c->image, list);
		if (is_suspect(&c->suspects, list)) {
			verify_function(c->verifier, list);
			fix_up_entry_stub(c->image, list);
		}
		if (c->checks_out_of_line)
			fix_up_out_of_line_calls(c->image, list);
		fix_up_luajit(c->image, &c->description, list);
		note_holes(c, list);
		if (c->previous.rows.count)
			fix_up_pair(c->image, &c->previous, list);
	}
	flush(c);
	spare = c->previous;
	c->previous = *list;
	*list = spare;
}

static void read_cfi(struct converter *c, bool is_debug_frame)
{
	struct cfi_source source = { .arch = c->image->arch,
				     .is_debug_frame = is_debug_frame,
				     .found = take_cfi,
				     .context = c };
	struct section section;

	/* Go's own CFI says less than its table, and is wrong at stack switches. */
	if (is_debug_frame && c->conversion->functions[CONVERT_GOPCLNTAB])
		return;
	if (!(is_debug_frame ? locate_debug_frame : locate_eh_frame)(c->image,
								     &section))
		return;
	source.bytes = section.bytes;
	source.address = section.address;
	c->reading_go = c->is_go && is_debug_frame;
	c->verifier = verifier_create(c->image);
	c->conversion->invalid_entries += cfi_read(&source);
	verifier_destroy(c->verifier);
	flush(c);
	free(section.bytes.data);
}

static void copy_function(struct converter *c, const struct sfu_sframe *sframe,
			  const struct sfu_function *function)
{
	struct sfu_row_reader reader = sfu_rows_of(sframe, function);
	struct sfu_row row;

	row_list_reset(&c->previous, function->start, function->size);
	c->previous.repeat = function->repeat;
	c->previous.signal = function->signal;
	c->previous.key_b = function->key_b;
	while (sfu_row_next(&reader, &row)) {
		row.rule.flags &= ~SFU_RULE_INTERRUPTED;
		if (row.start <
		    sfu_min(function->repeat ?: U32_MAX, function->size))
			row_list_add(&c->previous, row.start, &row.rule);
	}
	flush(c);
}

/* Copies the file's own .sframe, but only if all of it passes validation. */
static void read_own_sframe(struct converter *c)
{
	struct sfu_function function;
	struct sfu_sframe sframe;
	struct sfu_source source;
	struct section section;
	struct sfu_table *table;
	u32 i;

	if (!image_read_sframe(c->image, &section))
		return;
	source = blob_source(&section.bytes);
	if (!build_table(&section.bytes, section.address, c->image->arch,
			 &c->image->layout, &table) &&
	    !sfu_sframe_open(&sframe, &source, section.address)) {
		for (i = 0; i < sframe.nr_functions; i++)
			if (!sfu_sframe_function(&sframe, i, &function))
				copy_function(c, &sframe, &function);
	}
	free(table);
	free(section.bytes.data);
}

/* Calls @search for the parts of the code that no sealed function covers. */
static void search_gaps(struct converter *c,
			void (*search)(struct converter *c, u64 start, u64 end))
{
	/* Smaller gaps are padding, and not worth a read. */
	u32 smallest = c->image->arch == SFU_X86_64 ? 16 : 12;
	const struct encoder *encoder = c->encoder;
	const struct sfu_segment *range;

	vector_for_each(range, &c->code) {
		u64 at = range->address, end = at + range->size;
		const struct encoder_entry *first = encoder_search(encoder, at);
		size_t i = first ? (size_t)(first - encoder->index.items) :
				   SIZE_MAX;

		while (at < end) {
			struct encoder_entry next = { end, 0, 0 };

			if (i < encoder->nr_sealed &&
			    encoder->index.items[i].start < end)
				next = encoder->index.items[i++];
			if (next.start > at &&
			    (next.start - at >= smallest || next.start == end))
				search(c, at, next.start);
			at = next.start + next.size;
		}
	}
}

static void search_for_stubs(struct converter *c, u64 start, u64 end)
{
	detours_search(&c->detours, start, end);
	/* Parts of a runtime's code look like stubs, but run inside a frame. */
	if (is_runtime_code(c->image, start, end))
		vector_add(&c->no_inference,
			   (struct sfu_segment){ start, 0, end - start });
	else
		stubs_search(c->image, c->encoder, start, end);
}

static void search_for_functions(struct converter *c, u64 start, u64 end)
{
	analysis_search(c->analysis, start, end);
}

/* Go code keeps to conventions of its own, which code analysis does not know. */
static void analyse_code(struct converter *c)
{
	const struct sfu_segment *range;

	c->analysis = analysis_create(c->image, c->encoder);
	vector_for_each(range, &c->no_inference)
		analysis_exclude(c->analysis, range->address,
				 range->address + range->size);
	entries_find(c->image, !c->is_go, c->analysis);
	if (!c->is_go)
		search_gaps(c, search_for_functions);
	analysis_finish(c->analysis);
}

static void read_source(struct converter *c, enum convert_source source)
{
	if (source == CONVERT_EH_FRAME || source == CONVERT_DEBUG_FRAME)
		read_cfi(c, source == CONVERT_DEBUG_FRAME);
	else if (source == CONVERT_GOPCLNTAB)
		go_add_functions(c->image, c->encoder);
	else if (source == CONVERT_STUBS)
		search_gaps(c, search_for_stubs);
	else if (source == CONVERT_SFRAME)
		read_own_sframe(c);
	else
		analyse_code(c);
	c->conversion->functions[source] = encoder_seal(c->encoder);
	if (c->conversion->functions[CONVERT_GOPCLNTAB])
		c->is_go = true;
}

/* An executable segment may hold constants too; only sections can tell. */
static void list_code(struct converter *c)
{
	const struct sfu_layout *layout = &c->image->layout;
	const struct sfu_segment *range;
	Elf_Scn *section = NULL;
	u64 total = 0;
	GElf_Shdr header;
	u32 i;

	while ((section = elf_nextscn(c->image->elf, section))) {
		if (!gelf_getshdr(section, &header) ||
		    !(header.sh_flags & SHF_EXECINSTR) ||
		    !image_is_code(c->image, header.sh_addr, header.sh_size))
			continue;
		vector_add(&c->code, (struct sfu_segment){ header.sh_addr, 0,
							   header.sh_size });
		total += header.sh_size;
	}
	/* More than the file holds: the sections overlap, and cannot be trusted. */
	if (total > c->image->size || !total) {
		c->code.count = 0;
		for (i = 0; i < layout->nr_code; i++)
			vector_add(&c->code, layout->code[i]);
	}
	vector_for_each(range, &c->code)
		c->conversion->code_bytes += range->size;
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

bool convert_has_code(struct image *image, struct error_message *message)
{
	GElf_Shdr text;

	if (is_truncated(image))
		return fail(message, "a truncated ELF file");
	/* A separate debug file keeps the headers of code that it does not hold. */
	if (!image->layout.nr_code ||
	    (image_find_section(image, ".text", &text) &&
	     text.sh_type == SHT_NOBITS))
		return fail(message, "the file holds no code");
	return true;
}

bool convert(struct image *image, struct conversion *conversion,
	     struct error_message *message)
{
	struct converter c = { .image = image,
			       .conversion = conversion,
			       .detours = { image, &conversion->encoder },
			       .encoder = &conversion->encoder };
	u32 i, nr_sources = conversion->as_written ? 1 : CONVERT_NR_SOURCES;
	GElf_Shdr header;

	conversion->encoder = (struct encoder){ .arch = image->arch,
						.strict = conversion->strict };
	if (!convert_has_code(image, message))
		return false;
	list_code(&c);
	c.suspects = (struct suspect_finder){ image, conversion->code_bytes };
	c.checks_out_of_line = conversion->code_bytes <= LARGE_FILE ||
			       has_ocaml_runtime(image);
	c.is_go = image_find_section(image, ".go.buildinfo", &header);
	if (!conversion->strict && !conversion->as_written)
		describe_runtime(image, &c.description);
	c.encoder->runtime = c.description.runtime;
	c.encoder->names = c.description.names;
	conversion->refusal = c.description.refusal;
	for (i = 0; i < nr_sources; i++)
		read_source(&c, i);
	encoder_finish(c.encoder);
	free(c.previous.rows.items);
	free(c.code.items);
	detours_release(&c.detours);
	free(c.no_inference.items);

	if (encoder_size(c.encoder) > SFU_MAX_SFRAME_SIZE)
		return fail(message,
			    "its table would exceed the limit of %u MiB",
			    SFU_MAX_SFRAME_SIZE >> 20);
	if (!c.encoder->index.count)
		return fail(message, "no unwind information%s",
			    conversion->invalid_entries ? " that is valid" : "");
	return true;
}

struct sfu_table *convert_to_table(struct image *image,
				   struct error_message *message)
{
	struct conversion conversion = { .strict = false };
	struct sfu_table *table = NULL;
	enum sfu_error error;
	struct blob bytes;

	if (convert(image, &conversion, message)) {
		bytes = encoder_blob(&conversion.encoder);
		error = build_table(&bytes, 0, image->arch, &image->layout,
				    &table);
		if (error)
			fail(message, "%s", sfu_error_text(error));
		free(bytes.data);
	}
	encoder_release(&conversion.encoder);
	return table;
}
