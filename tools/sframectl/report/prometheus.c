// SPDX-License-Identifier: GPL-2.0-only
/* Prints the module's counters and gauges as Prometheus metrics. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "prometheus.h"

#define PREFIX "sframe_unwind_"

static void declare(const char *name, const char *type, const char *help)
{
	printf("# HELP " PREFIX "%s %s\n", name, help);
	printf("# TYPE " PREFIX "%s %s\n", name, type);
}

static void print_plain(const char *name, const char *type, const char *help,
			u64 value)
{
	declare(name, type, help);
	printf(PREFIX "%s %" PRIu64 "\n", name, value);
}

static void print_labelled(const char *name, const char *label,
			   const char *text, u64 value)
{
	char *safe = printable(text), *next;

	printf(PREFIX "%s{%s=\"", name, label);
	for (next = safe; *next; next++)
		printf(strchr("\\\"", *next) ? "\\%c" : "%c", *next);
	printf("\"} %" PRIu64 "\n", value);
	free(safe);
}

static void print_counter(const struct sfu_counter *counter)
{
	static const char *const gauges[] = {
		"processes",	      "jit_processes",	 "files",
		"tables_pending",     "tables_resident", "table_bytes",
		"table_budget_bytes",
	};
	bool is_gauge = false;
	char *name;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(gauges); i++)
		is_gauge |= !strcmp(counter->name, gauges[i]);
	name = format_text("%s%s", counter->name, is_gauge ? "" : "_total");
	print_plain(name, is_gauge ? "gauge" : "counter", "See sframectl(8).",
		    counter->value);
	free(name);
}

void prometheus_print(const struct state *state, size_t nr_cut)
{
	const struct sfu_status *status = &state->status;
	const struct sfu_counter *counter,
		*end = state->counters + status->nr_counters;
	const struct feature *feature;
	size_t i;

	print_plain("tracking", "gauge", "Whether anyone collects stacks.",
		    !!(status->flags & SFU_STATUS_TRACKING));
	print_plain("daemon", "gauge", "Whether sframed is attached.",
		    !!(status->flags & SFU_STATUS_DAEMON));
	print_plain("naming", "gauge", "Whether sframed runs with --names.",
		    !!(status->flags & SFU_STATUS_NAMES));
	declare("feature_lost", "gauge", "Optional features that fail here.");
	for (feature = features; feature->name; feature++)
		print_labelled("feature_lost", "feature", feature->name,
			       !!(status->lost_features & feature->flag));
	declare("ends_total", "counter", "Walks, by why they ended.");
	for (counter = state->counters; counter < end; counter++)
		if (counter_end(counter))
			print_labelled("ends_total", "reason",
				       counter_end(counter), counter->value);
	declare("cut_stacks", "gauge",
		"The files in which most stacks were cut.");
	for (i = 0; i < nr_cut; i++)
		print_labelled("cut_stacks", "file", state->files.items[i].name,
			       state->files.items[i].cut_stacks);
	for (counter = state->counters; counter < end; counter++)
		if (!counter_end(counter))
			print_counter(counter);
}
