// SPDX-License-Identifier: GPL-2.0-only
/* sframectl check: compares a file's own SFrame with its .eh_frame. */
#include <stdlib.h>
#include <string.h>

#include <sfu/format.h>

#include "command.h"
#include "convert/convert.h"
#include "sframectl/report/report.h"

struct symbol {
	u64 start, size;
	const char *name;
};

struct checker {
	struct image *image;
	struct encoder *functions; /* of .eh_frame */
	struct sfu_table *cfi, *own;
	VECTOR(struct symbol) symbols;
	struct json_object *disagreements, *uncovered;
};

static void add_symbol(void *context, const GElf_Sym *symbol, const char *name)
{
	struct checker *checker = context;

	if (name)
		vector_add(&checker->symbols,
			   (struct symbol){ symbol->st_value, symbol->st_size,
					    name });
}

static int compare_symbols(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static int locate_symbol(const void *key, const void *element)
{
	const struct symbol *symbol = element;
	u64 address = *(const u64 *)key;

	if (address < symbol->start)
		return -1;
	return address - symbol->start >= (symbol->size ?: 1);
}

static struct json_object *add_finding(struct checker *checker,
				       struct json_object *list, u64 address,
				       u64 size)
{
	struct json_object *item = report_item(list);
	const struct symbol *symbol = NULL;

	if (checker->symbols.count)
		symbol = bsearch(&address, checker->symbols.items,
				 checker->symbols.count, sizeof(*symbol),
				 locate_symbol);
	report_text(item, "function", symbol ? symbol->name : "?");
	report_address(item, "address", address);
	report_number(item, "bytes", size);
	return item;
}

static void add_rule(struct json_object *item, const char *key,
		     enum sfu_arch arch, const struct sfu_rule *rule)
{
	struct json_object *parts = json_object_new_object();
	char text[512] = "";
	size_t length = 0;

	report_rule(parts, arch, rule);
	json_object_object_foreach(parts, name, value) {
		const char *part = value ? json_object_get_string(value) : "";
		bool named = strcmp(name, "notes");

		if (*part)
			length += snprintf(text + length, sizeof(text) - length,
					   "%s%s%s%s", length ? " " : "",
					   named ? name : "", named ? "=" : "",
					   part);
	}
	report_text(item, key, text);
	json_object_put(parts);
}

struct pair {
	struct sfu_rule cfi, own;
};

static struct pair rules_at(const struct checker *checker, u64 address)
{
	const struct sfu_segment *segment =
		image_segment(checker->image, address);
	u64 offset = address - segment->address + segment->offset;
	struct pair pair = { .own.kind = SFU_RULE_NONE };

	sfu_table_find(checker->cfi, checker->image->arch, offset, &pair.cfi);
	if (checker->own)
		sfu_table_find(checker->own, checker->image->arch, offset,
			       &pair.own);
	pair.cfi.saved = 0;
	pair.own.saved = 0;
	return pair;
}

static void compare_function(struct checker *checker,
			     const struct encoder_entry *function)
{
	u64 start, at, end = function->start + function->size, missing = 0;
	enum sfu_arch arch = checker->image->arch;
	struct json_object *item;
	struct pair pair, next;

	for (start = function->start; start < end; start = at) {
		pair = rules_at(checker, start);
		for (at = start + 1; at < end; at++) {
			next = rules_at(checker, at);
			if (memcmp(&pair, &next, sizeof(pair)))
				break;
		}
		if (pair.own.kind == SFU_RULE_NONE) {
			missing += at - start;
		} else if (!sfu_rule_equal(&pair.cfi, &pair.own)) {
			item = add_finding(checker, checker->disagreements,
					   start, at - start);
			add_rule(item, "sframe", arch, &pair.own);
			add_rule(item, "eh_frame", arch, &pair.cfi);
		}
	}
	if (missing)
		add_finding(checker, checker->uncovered, function->start,
			    missing);
}

static enum sfu_error build(struct image *image, const struct section *section,
			    struct sfu_sframe *sframe, struct sfu_table **table)
{
	const struct sfu_source source = blob_source(&section->bytes);
	enum sfu_error error =
		sfu_sframe_open(sframe, &source, section->address);

	sframe->verbatim = true;
	if (!error && sframe->arch != image->arch)
		error = SFU_ERR_FOREIGN;
	return error ?:
		       sfu_table_build(sframe, image->layout.code,
				       image->layout.nr_code, &heap_allocator,
				       table);
}

/* Returns what is wrong with the section as a whole, or NULL. */
static const char *read_own_sframe(struct checker *checker,
				   struct json_object *report)
{
	struct sfu_sframe sframe;
	struct section section;
	enum sfu_error error;
	GElf_Shdr header;

	if (!image_read_sframe(checker->image, &section)) {
		if (!image_find_section(checker->image, ".sframe", &header))
			return NULL;
		return "a .sframe section without PT_GNU_SFRAME, as left by linkers that only concatenate it";
	}
	error = build(checker->image, &section, &sframe, &checker->own);
	free(section.bytes.data);
	if (error)
		return sfu_error_text(error);
	report_number(report, "sframe_version", sframe.version);
	report_number(report, "sframe_bytes", sframe.size);
	report_number(report, "segment_bytes", section.bytes.size);
	return NULL;
}

static void read_cfi(struct checker *checker, struct conversion *conversion)
{
	struct section section = { .address = 0 };
	struct sfu_sframe sframe;
	struct error_message ignored;

	if (!convert(checker->image, conversion, &ignored))
		return;
	section.bytes = encoder_blob(&conversion->encoder);
	build(checker->image, &section, &sframe, &checker->cfi);
	free(section.bytes.data);
}

static void compare(struct checker *checker)
{
	const struct encoder_entry *function;

	image_visit_functions(checker->image,
			      (struct symbol_visitor){ add_symbol, checker,
						       true });
	if (checker->symbols.count)
		qsort(checker->symbols.items, checker->symbols.count,
		      sizeof(struct symbol), compare_symbols);
	vector_for_each(function, &checker->functions->index)
		compare_function(checker, function);
	free(checker->symbols.items);
}

static bool run(const struct arguments *arguments)
{
	struct conversion conversion = { .as_written = true };
	const char *path = arguments->operands[0], *problem;
	struct checker checker = { .image = open_image(path),
				   .functions = &conversion.encoder };
	struct json_object *report;
	size_t nr_disagreements;

	if (!checker.image)
		return false;
	report = json_object_new_object();
	report_text(report, "file", path);
	problem = read_own_sframe(&checker, report);
	read_cfi(&checker, &conversion);
	report_text(report, "sframe",
		    problem		?:
			    checker.own ? "valid" :
					  "none");
	report_percent(report, "sframe_covered_percent",
		       checker.own ? checker.own->covered : 0,
		       conversion.code_bytes);
	report_percent(report, "eh_frame_covered_percent",
		       checker.cfi ? checker.cfi->covered : 0,
		       conversion.code_bytes);
	checker.uncovered = report_list(report, "uncovered");
	checker.disagreements = report_list(report, "disagreements");
	if (checker.cfi && checker.own)
		compare(&checker);
	nr_disagreements = json_object_array_length(checker.disagreements);
	report_print(report, arguments->json);

	if (problem)
		log_error(path, "%s", problem);
	else if (nr_disagreements)
		log_error(path, "SFrame disagrees with .eh_frame in %zu places",
			  nr_disagreements);
	free(checker.cfi);
	free(checker.own);
	encoder_release(&conversion.encoder);
	close_image(checker.image);
	return !problem && !nr_disagreements;
}

const struct command check_command = {
	.name = "check",
	.operands = "FILE",
	.summary = "Compare a file's own SFrame with its .eh_frame",
	.min_operands = 1,
	.max_operands = 1,
	.options = { JSON_OPTION },
	.run = run,
};
