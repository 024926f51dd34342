// SPDX-License-Identifier: GPL-2.0-only
/* Builds reports with json-c, and prints them as JSON or as aligned text. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

#define MAX_COLUMNS 16
#define JSON_STYLE JSON_C_TO_STRING_NOSLASHESCAPE

static struct json_object *add(struct json_object *report, const char *key,
			       struct json_object *value)
{
	json_object_object_add(report, key, value);
	return value;
}

/* Frees @text. */
static void add_formatted(struct json_object *report, const char *key,
			  char *text)
{
	add(report, key, json_object_new_string(text));
	free(text);
}

void report_number(struct json_object *report, const char *key, u64 value)
{
	add(report, key, json_object_new_uint64(value));
}

void report_address(struct json_object *report, const char *key, u64 value)
{
	add_formatted(report, key, format_text("0x%" PRIx64, value));
}

void report_flag(struct json_object *report, const char *key, bool value)
{
	add(report, key, json_object_new_boolean(value));
}

/* Rounded down, so that 100 means all. */
void report_percent(struct json_object *report, const char *key, u64 part,
		    u64 whole)
{
	u64 hundredths = whole ? sfu_min(part, whole) * 10000 / whole : 0;
	char text[32];

	snprintf(text, sizeof(text), "%" PRIu64 ".%02" PRIu64, hundredths / 100,
		 hundredths % 100);
	add(report, key,
	    whole ? json_object_new_double_s(hundredths / 100.0, text) : NULL);
}

void report_text(struct json_object *report, const char *key, const char *value)
{
	add_formatted(report, key, printable(value));
}

static void print_register(FILE *to, enum sfu_arch arch, u8 reg)
{
	static const char *const x86[] = { "rax", "rdx", "rcx",
					   "rbx", "rsi", "rdi" };

	if (reg == sfu_sp_register(arch))
		fputs("sp", to);
	else if (reg == sfu_fp_register(arch))
		fputs("fp", to);
	else if (reg == SFU_ARM64_VG)
		fputs("vg", to);
	else if (arch == SFU_X86_64 && reg < ARRAY_SIZE(x86))
		fputs(x86[reg], to);
	else
		fprintf(to, "%c%u", arch == SFU_X86_64 ? 'r' : 'x', reg);
}

static void print_pointer(FILE *to, enum sfu_arch arch,
			  const struct sfu_pointer *pointer)
{
	u32 i;

	for (i = 0; i < pointer->loads; i++)
		fputc('[', to);
	print_register(to, arch, pointer->reg);
	for (i = 0; i < pointer->loads; i++)
		fprintf(to, "%+d]", pointer->offsets[i]);
}

/* @location is one of @rule's own. */
static void print_location(FILE *to, enum sfu_arch arch,
			   const struct sfu_rule *rule,
			   const struct sfu_location *location)
{
	bool is_cfa = location == &rule->cfa;

	if (location->base == SFU_BASE_SAME || location->base == SFU_BASE_LOST) {
		fputs(location->base == SFU_BASE_SAME ? "same" : "lost", to);
		return;
	}
	fputs(location->deref ? "[" : "", to);
	if (location->base == SFU_BASE_CFA)
		fputs("cfa", to);
	else if (location->reg == SFU_POINTER)
		print_pointer(to, arch, &rule->pointer);
	else
		print_register(to, arch, location->reg);
	fprintf(to, "%+d", location->offset);
	if (is_cfa && rule->flags & SFU_RULE_INDEXED) {
		fprintf(to, "%+d*", rule->cfa_scale);
		print_register(to, arch, rule->cfa_index);
	}
	fputs(location->deref ? "]" : "", to);
	if (is_cfa && rule->cfa_addend)
		fprintf(to, "%+d", rule->cfa_addend);
	if (is_cfa && rule->flags & SFU_RULE_DEPTH)
		fprintf(to, "-[sp+%d]", rule->depth_at);
}

static void add_location(struct json_object *report, const char *key,
			 enum sfu_arch arch, const struct sfu_rule *rule,
			 const struct sfu_location *location)
{
	char text[96];
	FILE *to = fmemopen(text, sizeof(text), "w");

	print_location(to, arch, rule, location);
	fclose(to);
	report_text(report, key, text);
}

/* Each note starts with a space. */
static void print_notes(FILE *to, enum sfu_arch arch,
			const struct sfu_rule *rule)
{
	static const char *const kinds[] = { " none", "", " outermost",
					     " sigreturn" };
	u32 i, field;

	fprintf(to, "%s%s%s%s%s", kinds[rule->kind],
		rule->flags & SFU_RULE_SIGNED_RA ? " signed" : "",
		rule->flags & SFU_RULE_INTERRUPTED ? " signal" : "",
		rule->flags & SFU_RULE_CLONE ? " clone" : "",
		rule->flags & SFU_RULE_DETACHES ? " detaches" : "");
	if (rule->link.base != SFU_BASE_SAME) {
		fputs(" x30=", to);
		print_location(to, arch, rule, &rule->link);
	}
	for (i = 0; i < sfu_nr_saved(arch); i++) {
		field = sfu_saved_field(rule->saved, i);
		if (field == SFU_SAVED_SAME || field == SFU_SAVED_LOST)
			continue;
		fputc(' ', to);
		print_register(to, arch, sfu_saved_register(arch, i));
		fprintf(to, "=[cfa%d]", sfu_saved_offset(rule->saved, i));
	}
}

void report_rule(struct json_object *report, enum sfu_arch arch,
		 const struct sfu_rule *rule)
{
	char notes[320] = "";
	FILE *to = fmemopen(notes, sizeof(notes), "w");

	if (rule->kind == SFU_RULE_FRAME) {
		add_location(report, "cfa", arch, rule, &rule->cfa);
		add_location(report, "ra", arch, rule, &rule->ra);
		add_location(report, "fp", arch, rule, &rule->fp);
	} else {
		add(report, "cfa", NULL);
		add(report, "ra", NULL);
		add(report, "fp", NULL);
	}
	print_notes(to, arch, rule);
	fclose(to);
	report_text(report, "notes", notes + (notes[0] == ' '));
}

struct json_object *report_section(struct json_object *report, const char *key)
{
	return add(report, key, json_object_new_object());
}

struct json_object *report_list(struct json_object *report, const char *key)
{
	return add(report, key, json_object_new_array());
}

struct json_object *report_item(struct json_object *list)
{
	struct json_object *item = json_object_new_object();

	json_object_array_add(list, item);
	return item;
}

static const char *scalar_text(struct json_object *value)
{
	if (json_object_is_type(value, json_type_boolean))
		return json_object_get_boolean(value) ? "yes" : "no";
	return value ? json_object_get_string(value) : "-";
}

static bool is_scalar(struct json_object *value)
{
	return !json_object_is_type(value, json_type_object) &&
	       !json_object_is_type(value, json_type_array);
}

static void print_cells(struct json_object *item, bool heading,
			const int *widths, int indent)
{
	int column = 0, padding = indent;

	json_object_object_foreach(item, key, value) {
		const char *text = heading ? key : scalar_text(value);

		if (*text) {
			printf("%*s%s", padding, "", text);
			padding = -(int)strlen(text);
		}
		padding += widths[column++] + 2;
	}
	putchar('\n');
}

static void print_table(struct json_object *list, int indent)
{
	size_t i, count = json_object_array_length(list);
	int widths[MAX_COLUMNS] = { 0 };

	for (i = 0; i < count; i++) {
		int *width = widths;

		json_object_object_foreach(json_object_array_get_idx(list, i),
					   key, value) {
			*width = sfu_max(*width,
					 sfu_max(strlen(key),
						 strlen(scalar_text(value))));
			width++;
		}
	}
	for (i = 0; i < count; i++) {
		if (!i)
			print_cells(json_object_array_get_idx(list, i), true,
				    widths, indent);
		print_cells(json_object_array_get_idx(list, i), false, widths,
			    indent);
	}
}

static void print_members(struct json_object *report, int indent,
			  bool paragraphs)
{
	int width = 0;
	size_t i;

	json_object_object_foreach(report, name, member)
		if (is_scalar(member))
			width = sfu_max(width, strlen(name));

	json_object_object_foreach(report, key, value) {
		printf("%*s%s:", indent, "", key);
		if (is_scalar(value)) {
			printf("%*s %s\n", width - (int)strlen(key), "",
			       scalar_text(value));
		} else if (json_object_is_type(value, json_type_object)) {
			putchar('\n');
			print_members(value, indent + 2, paragraphs);
		} else {
			puts(json_object_array_length(value) ? "" : " none");
			if (!paragraphs)
				print_table(value, indent + 2);
			for (i = 0;
			     paragraphs && i < json_object_array_length(value);
			     i++) {
				print_members(json_object_array_get_idx(value,
									i),
					      indent + 2, true);
				putchar('\n');
			}
		}
	}
}

void report_print(struct json_object *report, bool json)
{
	if (json)
		puts(json_object_to_json_string_ext(
			report, JSON_STYLE | JSON_C_TO_STRING_PRETTY |
					JSON_C_TO_STRING_SPACED));
	else
		print_members(report, 0, false);
	json_object_put(report);
}

void report_print_paragraphs(struct json_object *report, bool json)
{
	if (json) {
		report_print(report, true);
		return;
	}
	print_members(report, 0, true);
	json_object_put(report);
}

void report_stream_begin(struct json_object *report, const char *key, bool json)
{
	const char *text = json_object_to_json_string_ext(report, JSON_STYLE);

	if (json)
		printf("%.*s,\"%s\":[", (int)strlen(text) - 1, text, key);
	else
		print_members(report, 0, false);
	json_object_put(report);
}

void report_stream_item(struct json_object *item, bool first, bool json)
{
	if (json) {
		printf("%s\n%s", first ? "" : ",",
		       json_object_to_json_string_ext(item, JSON_STYLE));
	} else {
		putchar('\n');
		print_members(item, 0, false);
	}
	json_object_put(item);
}

void report_stream_end(bool json)
{
	if (json)
		puts("\n]}");
}
