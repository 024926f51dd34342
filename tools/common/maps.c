// SPDX-License-Identifier: GPL-2.0-only
/* Reads /proc/PID/maps, and another process's memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "maps.h"

#define NEWLINE "\\012"

static bool parse(char *line, struct mapping *mapping)
{
	char permissions[5], *escape;
	int name_at;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line,
		   "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
		   &mapping->start, &mapping->end, permissions,
		   &mapping->offset, &mapping->inode, &name_at) != 5)
		return false;
	while ((escape = strstr(line, NEWLINE))) {
		const char *rest = escape + strlen(NEWLINE);

		*escape = '\n';
		memmove(escape + 1, rest, strlen(rest) + 1);
	}
	mapping->is_code = permissions[2] == 'x';
	mapping->name = line + name_at;
	return true;
}

bool maps_read(pid_t pid, void (*visit)(void *context, const struct mapping *),
	       void *context)
{
	char *path = format_text("/proc/%d/maps", pid), *line = NULL;
	FILE *maps = fopen(path, "re");
	struct mapping mapping;
	size_t room = 0;

	free(path);
	if (!maps)
		return false;
	while (getline(&line, &room, maps) > 0)
		if (parse(line, &mapping))
			visit(context, &mapping);
	free(line);
	fclose(maps);
	return true;
}

bool process_read(pid_t pid, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

long process_number(pid_t pid, const char *field)
{
	char *path = format_text("/proc/%d/status", pid), line[512];
	FILE *status = fopen(path, "re");
	long number = -1;

	free(path);
	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, field, strlen(field)) && strchr(line, '\t'))
			number = atol(strrchr(line, '\t'));
	if (status)
		fclose(status);
	return number;
}
