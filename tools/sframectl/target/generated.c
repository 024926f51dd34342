// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/maps.h"
#include "common/name_text.h"
#include "generated.h"

#define MAX_MAP_SIZE (256 << 20)

/* Frees @path. Anyone can write to /tmp, so the file must be @owner's or root's. */
static FILE *open_map(char *path, uid_t owner)
{
	struct error_message unused;
	int fd = open_regular(AT_FDCWD, path, &unused);
	struct stat status, link;
	bool is_plain = !lstat(path, &link) && S_ISREG(link.st_mode);

	free(path);
	if (fd < 0)
		return NULL;
	if (is_plain && !fstat(fd, &status) && status.st_ino == link.st_ino &&
	    status.st_size <= MAX_MAP_SIZE &&
	    (status.st_uid == owner || !status.st_uid))
		return fdopen(fd, "r");
	close(fd);
	return NULL;
}

bool generated_read_map(struct generated *generated, pid_t pid)
{
	uid_t owner = process_number(pid, "Uid:");
	struct generated_name name;
	char *line = NULL;
	size_t room = 0;
	FILE *map;

	map = open_map(format_text("/proc/%d/root/tmp/perf-%ld.map", pid, process_number(pid, "NSpid:")), owner) ?:
		      open_map(format_text("/tmp/perf-%d.map", pid), owner);
	if (!map)
		return false;
	while (getline(&line, &room, map) > 0)
		if (sscanf(line, "%" SCNx64 " %" SCNx64 " %m[^\n]", &name.start,
			   &name.size, &name.text) == 3)
			vector_add(&generated->names, name);
	free(line);
	return !fclose(map);
}

enum sfu_name_result generated_add(struct generated *generated,
				   struct sfu_env *env,
				   const struct sfu_name_source *source)
{
	struct generated_name added = { source->start, source->size };
	struct sfu_name name;

	if (!source->kind || !sfu_name_copy(env, source, &name))
		return SFU_NAME_MISSED;
	added.text = name_text(&name);
	vector_add(&generated->names, added);
	return SFU_NAME_ADDED;
}

const struct generated_name *generated_find(const struct generated *generated,
					    u64 address)
{
	const struct generated_name *name = generated->names.items +
					    generated->names.count;

	while (name-- != generated->names.items)
		if (address - name->start < name->size)
			return name;
	return NULL;
}

void generated_release(struct generated *generated)
{
	struct generated_name *name;

	vector_for_each(name, &generated->names)
		free(name->text);
	free(generated->names.items);
}
