// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "kernel_file.h"

char *file_line_after(const char *path, const char *start)
{
	FILE *file = fopen(path, "re");
	char *line = NULL, *rest = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	while (!rest && getline(&line, &size, file) > 0)
		if (!strncmp(line, start, strlen(start)))
			rest = format_text("%s", line + strlen(start));
	if (rest)
		rest[strcspn(rest, "\n")] = '\0';
	free(line);
	fclose(file);
	return rest;
}

bool file_has_line(const char *path, const char *start)
{
	char *rest = file_line_after(path, start);
	bool found = rest;

	free(rest);
	return found;
}
