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
	else if (arch == SFU_X86_64 && reg < ARRAY_SIZE(x86))
		fputs(x86[reg], to);
	else
		fprintf(to, "%c%u", arch == SFU_X86_64 ? 'r' : 'x', reg);
}

/* If @location is a rule's CFA, @cfa_of is that rule. Otherwise it is NULL. */
static void add_location(struct json_object *report, const char *key,
			 enum sfu_arch arch,
			 const struct sfu_location *location,
			 const struct sfu_rule *cfa_of)
{
	char text[64];
	FILE *to;

	if (location->base == SFU_BASE_SAME || location->base == SFU_BASE_LOST) {
		report_text(report, key,
			    location->base == SFU_BASE_SAME ? "same" : "lost");
		return;
	}
	to = fmemopen(text, sizeof(text), "w");
	fputs(location->deref ? "[" : "", to);
	if (location->base == SFU_BASE_CFA)
		fputs("cfa", to);
	else
		print_register(to, arch, location->reg);
	fprintf(to, "%+d", location->offset);
	if (cfa_of && cfa_of->flags & SFU_RULE_INDEXED) {
		fputs("+8*", to);
		print_register(to, arch, cfa_of->cfa_index);
	}
	fputs(location->deref ? "]" : "", to);
	if (cfa_of && cfa_of->cfa_addend)
		fprintf(to, "%+d", cfa_of->cfa_addend);
	fclose(to);
	report_text(report, key, text);
}

void report_rule(struct json_object *report, enum sfu_arch arch,
		 const struct sfu_rule *rule)
{
	static const char *const kinds[] = { "none", "", "outermost",
					     "sigreturn" };
	char notes[80], rbx[32] = "";

	if (rule->kind == SFU_RULE_FRAME) {
		add_location(report, "cfa", arch, &rule->cfa, rule);
		add_location(report, "ra", arch, &rule->ra, NULL);
		add_location(report, "fp", arch, &rule->fp, NULL);
	} else {
		add(report, "cfa", NULL);
		add(report, "ra", NULL);
		add(report, "fp", NULL);
	}
	if (rule->rbx != SFU_RBX_SAME && rule->rbx != SFU_RBX_LOST)
		snprintf(rbx, sizeof(rbx), " rbx=[cfa-%d]", 8 * rule->rbx);
	snprintf(notes, sizeof(notes), "%s%s%s%s%s", kinds[rule->kind],
		 rule->flags & SFU_RULE_SIGNED_RA ? " signed" : "",
		 rule->flags & SFU_RULE_INTERRUPTED ? " signal" : "",
		 rule->flags & SFU_RULE_CLONE ? " clone" : "", rbx);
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

static void print_members(struct json_object *report, int indent)
{
	int width = 0;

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
			print_members(value, indent + 2);
		} else {
			puts(json_object_array_length(value) ? "" : " none");
			print_table(value, indent + 2);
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
		print_members(report, 0);
	json_object_put(report);
}

void report_stream_begin(struct json_object *report, const char *key, bool json)
{
	const char *text = json_object_to_json_string_ext(report, JSON_STYLE);

	if (json)
		printf("%.*s,\"%s\":[", (int)strlen(text) - 1, text, key);
	else
		print_members(report, 0);
	json_object_put(report);
}

void report_stream_item(struct json_object *item, bool first, bool json)
{
	if (json) {
		printf("%s\n%s", first ? "" : ",",
		       json_object_to_json_string_ext(item, JSON_STYLE));
	} else {
		putchar('\n');
		print_members(item, 0);
	}
	json_object_put(item);
}

void report_stream_end(bool json)
{
	if (json)
		puts("\n]}");
}
