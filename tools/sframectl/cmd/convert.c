// SPDX-License-Identifier: GPL-2.0-only
/* sframectl convert: writes the table for one file. See tree.c for many. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "convert/convert.h"
#include "sframectl/report/report.h"
#include "tree.h"

static bool is_same_file(int fd, const char *path)
{
	struct stat a, b;

	return !fstat(fd, &a) && !stat(path, &b) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static void summarise(const struct arguments *arguments,
		      const struct conversion *conversion)
{
	const struct encoder *encoder = &conversion->encoder;
	struct json_object *report = json_object_new_object(), *sources;
	int i;

	report_text(report, "file", arguments->operands[0]);
	report_text(report, "output", arguments->output);
	report_number(report, "bytes", encoder_size(encoder));
	report_number(report, "functions", encoder->index.count);
	report_number(report, "rows", encoder_rows(encoder));
	report_percent(report, "covered_percent", encoder_covered(encoder),
		       conversion->code_bytes);
	report_number(report, "left_out", encoder->nr_left_out);
	report_number(report, "invalid_entries", conversion->invalid_entries);
	sources = report_section(report, "functions_from");
	for (i = 0; i < CONVERT_NR_SOURCES; i++)
		report_number(sources, convert_source_name(i),
			      conversion->functions[i]);
	report_print(report, arguments->json);
}

static bool convert_file(const struct arguments *arguments)
{
	struct conversion conversion = { .strict = arguments->strict };
	const char *path = arguments->operands[0], *output = arguments->output;
	bool to_stdout, done = false;
	struct image *image;
	struct error_message message;

	image = open_image(path);
	if (!image)
		return false;
	to_stdout = is_same_file(STDOUT_FILENO, output);
	if (is_same_file(image->fd, output))
		log_error(output, "is the file to be converted");
	else if (!convert(image, &conversion, &message))
		log_error(path, "%s", message.text);
	else if (!write_table_file(output, &conversion.encoder, 0666, &message))
		log_error(output, "%s", message.text);
	else
		done = true;

	if (done && conversion.invalid_entries)
		log_error(path, "passed over %llu invalid CFI entries",
			  (unsigned long long)conversion.invalid_entries);
	if (done && *conversion.refusal.text)
		log_error(path, "%s", conversion.refusal.text);
	if (done && !to_stdout)
		summarise(arguments, &conversion);
	encoder_release(&conversion.encoder);
	close_image(image);
	return done;
}

static bool is_directory(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static bool run(const struct arguments *arguments)
{
	if (arguments->nr_operands > 1 ||
	    is_directory(arguments->operands[0]) ||
	    is_directory(arguments->output))
		return convert_trees(arguments);
	return convert_file(arguments);
}

static const char *check_usage(const struct arguments *arguments)
{
	return arguments->output ? NULL :
				   "say where the table goes, with -o OUT";
}

const struct command convert_command = {
	.name = "convert",
	.operands = "FILE|DIR...",
	.summary = "Write SFrame V3 tables for programs and libraries",
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.options = { { "output", OPTION_OUTPUT, "OUT", 0,
		       "The table's file, or a directory for BUILD-ID.sframe files",
		       0 },
		     { "jobs", OPTION_JOBS, "N", 0,
		       "Convert N files at once (the CPUs)", 0 },
		     { "strict", OPTION_STRICT, NULL, 0,
		       "Write pure V3, without the functions that need more",
		       0 },
		     JSON_OPTION },
	.check_usage = check_usage,
	.run = run,
};
