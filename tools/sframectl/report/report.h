/* SPDX-License-Identifier: GPL-2.0-only */
/* A report is built once, as a JSON object, and printed as that or as text. */
#ifndef _REPORT_REPORT_H
#define _REPORT_REPORT_H

#include <json-c/json.h>

#include "common/util.h"

void report_number(struct json_object *report, const char *key, u64 value);
void report_address(struct json_object *report, const char *key, u64 value);
void report_flag(struct json_object *report, const char *key, bool value);
void report_percent(struct json_object *report, const char *key, u64 part,
		    u64 whole);
/* @value may be any bytes. */
void report_text(struct json_object *report, const char *key, const char *value);
/* Adds the members "cfa", "ra" and "fp", and "notes" for the rest of @rule. */
void report_rule(struct json_object *report, enum sfu_arch arch,
		 const struct sfu_rule *rule);

struct json_object *report_section(struct json_object *report, const char *key);
struct json_object *report_list(struct json_object *report, const char *key);
struct json_object *report_item(struct json_object *list);

/* Also frees @report. Lists of flat items become tables in text. */
void report_print(struct json_object *report, bool json);
/* The same, but in text each item of a list is a paragraph. */
void report_print_paragraphs(struct json_object *report, bool json);

/*
 * For a report too large to build in memory. Prints @report, followed by a list
 * named @key whose items are printed one at a time.
 */
void report_stream_begin(struct json_object *report, const char *key, bool json);
void report_stream_item(struct json_object *item, bool first, bool json);
void report_stream_end(bool json);

#endif /* _REPORT_REPORT_H */
