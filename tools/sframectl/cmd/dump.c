// SPDX-License-Identifier: GPL-2.0-only
/* sframectl dump: prints the functions and rows of an SFrame section. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sfu/format.h>

#include "command.h"
#include "sframectl/report/report.h"

static bool is_elf(const char *path)
{
	struct error_message ignored;
	int fd = open_regular(AT_FDCWD, path, &ignored);
	char magic[SELFMAG];
	bool elf = fd >= 0 && read_at(fd, magic, SELFMAG, 0) &&
		   !memcmp(magic, ELFMAG, SELFMAG);

	if (fd >= 0)
		close(fd);
	return elf;
}

static bool read_section(const char *path, struct section *section)
{
	struct image *image;
	bool found;

	if (!is_elf(path))
		return read_table_file(path, &section->bytes);
	image = open_image(path);
	if (!image)
		return false;
	found = image_read_sframe(image, section) ||
		image_read_section(image, ".sframe", section);
	if (!found)
		log_error(path,
			  "has no SFrame; 'sframectl convert' makes a table");
	close_image(image);
	return found;
}

/* Validates one function, and adds it to @report unless that is NULL. */
static enum sfu_error describe(const struct sfu_sframe *sframe, u32 index,
			       struct json_object *report, u64 *nr_rows)
{
	struct json_object *rows = NULL;
	struct sfu_row_reader reader;
	struct sfu_function function;
	struct sfu_row row;
	enum sfu_error error = sfu_sframe_function(sframe, index, &function);

	if (error)
		return error;
	*nr_rows += function.nr_rows;
	if (*nr_rows > sframe->nr_rows)
		return SFU_ERR_ROW_COUNT;
	if (report) {
		report_address(report, "start", function.start);
		report_number(report, "size", function.size);
		if (function.repeat)
			report_number(report, "repeat", function.repeat);
		if (function.type != SFRAME_TYPE_DEFAULT)
			report_text(report, "type",
				    function.type == SFU_EXT_TYPE ? "extended" :
								    "flex");
		if (function.key_b)
			report_text(report, "key", "B");
		rows = report_list(report, "rows");
	}
	reader = sfu_rows_of(sframe, &function);
	while (sfu_row_next(&reader, &row)) {
		struct json_object *item = rows ? report_item(rows) : NULL;

		if (!item)
			continue;
		report_address(item, "address", function.start + row.start);
		report_rule(item, sframe->arch, &row.rule);
	}
	return reader.error;
}

static void print(const char *path, const struct sfu_sframe *sframe, bool json)
{
	struct json_object *report = json_object_new_object();
	u64 nr_rows = 0;
	u32 i;

	report_text(report, "file", path);
	report_number(report, "version", sframe->version);
	report_number(report, "extension", sframe->extension);
	report_text(report, "architecture", sfu_arch_name(sframe->arch));
	report_flag(report, "field_relative",
		    sframe->flags & SFRAME_FIELD_RELATIVE);
	report_number(report, "nr_functions", sframe->nr_functions);
	report_number(report, "nr_rows", sframe->nr_rows);
	report_stream_begin(report, "functions", json);
	for (i = 0; i < sframe->nr_functions && !ferror(stdout); i++) {
		report = json_object_new_object();
		describe(sframe, i, report, &nr_rows);
		report_stream_item(report, !i, json);
	}
	report_stream_end(json);
}

static bool run(const struct arguments *arguments)
{
	const char *path = arguments->operands[0];
	struct section section = { .address = 0 };
	struct sfu_source source;
	struct sfu_sframe sframe;
	enum sfu_error error;
	u64 nr_rows = 0;
	u32 i;

	if (!read_section(path, &section))
		return false;
	source = blob_source(&section.bytes);
	error = sfu_sframe_open(&sframe, &source, section.address);
	sframe.verbatim = true;
	for (i = 0; !error && i < sframe.nr_functions; i++)
		error = describe(&sframe, i, NULL, &nr_rows);
	if (!error)
		print(path, &sframe, arguments->json);
	else if (i)
		log_error(path, "function %u: %s", i - 1, sfu_error_text(error));
	else
		log_error(path, "%s", sfu_error_text(error));
	free(section.bytes.data);
	return !error;
}

const struct command dump_command = {
	.name = "dump",
	.operands = "FILE",
	.summary = "Print a table, or the SFrame section of an ELF file",
	.min_operands = 1,
	.max_operands = 1,
	.options = { JSON_OPTION },
	.run = run,
};
