// SPDX-License-Identifier: GPL-2.0-only
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <time.h>
#include <unistd.h>

#include "common/name_text.h"
#include "perf_map.h"

#define DIRECTORY "/tmp"
#define MAP_PATH DIRECTORY "/perf-%u.map"
/* The name of SFU_TOKEN_UNNAMED, by which we know our own files. */
#define FIRST_LINE "7000000000000000 2 [unnamed]\n"
#define FIRST_LINE_SIZE (sizeof(FIRST_LINE) - 1)
#define TOKEN_DIGITS 16

#define MAX_MAP_SIZE (16 << 20)
#define MAX_KEPT_SIZE (4 << 20)
#define MAX_AGE_S (24 * 3600)
#define MAX_OWNER_SIZE (128 << 20)
#define MAX_OWNER_MAPS 4096
/* Expiry runs again after this much has been added. A new file counts as 32 KiB. */
#define EXPIRY_STEP (8 << 20)
#define FILE_WEIGHT (MAX_OWNER_SIZE / MAX_OWNER_MAPS)

struct found_map {
	unsigned int pid;
	bool is_alive;
	struct stat status;
};

static u64 added_bytes;

/*
 * Returns -1 unless @path is a map that we wrote; errno is then ENOENT if there is
 * nothing. Acting as the file's owner, we can do nothing that they could not.
 */
static int open_ours(const char *path, struct stat *status)
{
	char line[FIRST_LINE_SIZE];
	uid_t owner;
	int fd = -1;

	if (lstat(path, status))
		return -1;
	owner = status->st_uid;
	setfsuid(owner);
	if (status->st_mode == (S_IFREG | 0600))
		fd = open(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK |
					O_NOCTTY);
	if (fd >= 0 && !fstat(fd, status) && status->st_uid == owner &&
	    status->st_mode == (S_IFREG | 0600) && status->st_nlink == 1 &&
	    read_at(fd, line, sizeof(line), 0) &&
	    !memcmp(line, FIRST_LINE, sizeof(line)))
		return fd;
	if (fd >= 0)
		close(fd);
	errno = EEXIST;
	return -1;
}

/* A token's name holds for ever, and an earlier recording may still need it. */
static void keep_tokens(int fd, const struct stat *status, FILE *lines)
{
	size_t size =
		sfu_min(status->st_size - FIRST_LINE_SIZE + 1, MAX_KEPT_SIZE);
	char *old = allocate(size + 1), *line = NULL, *end, *after;

	if (read_at(fd, old, size, status->st_size - size))
		line = strchr(old, '\n');
	for (; line && (end = strchr(++line, '\n')); line = end)
		if (sfu_is_token(strtoull(line, &after, 16)) &&
		    after == line + TOKEN_DIGITS)
			fwrite(line, end + 1 - line, 1, lines);
	free(old);
}

/* A reader may have the old file mapped, so it is replaced and never truncated. */
static int open_map(const char *path, const struct sfu_names_request *request,
		    FILE *lines)
{
	struct stat status;
	int fd = open_ours(path, &status);
	bool is_first = request->flags & SFU_NAMES_FIRST;

	if (fd < 0 && errno != ENOENT)
		return -1;
	if (fd >= 0 && !is_first &&
	    (status.st_uid == request->owner || !status.st_uid)) {
		if (status.st_size < MAX_MAP_SIZE)
			return fd;
		close(fd);
		errno = EFBIG;
		return -1;
	}
	fputs(FIRST_LINE, lines);
	if (fd >= 0) {
		if (status.st_uid == request->owner)
			keep_tokens(fd, &status, lines);
		unlink(path);
		close(fd);
	}
	added_bytes += FILE_WEIGHT;
	setfsuid(request->owner);
	return open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
}

static void print_name(FILE *lines, const struct sfu_name *name)
{
	char *raw = name_text(name), *text = printable(raw);

	/* Some readers reject a whole file for one line without a name. */
	if (*text)
		fprintf(lines, "%llx %x %s\n", name->start, name->size, text);
	free(text);
	free(raw);
}

bool perf_map_add(const struct sfu_names_request *request,
		  const struct sfu_name *names)
{
	char *path = format_text(MAP_PATH, request->pid), *text;
	size_t i, size;
	FILE *lines = open_memstream(&text, &size);
	int fd = open_map(path, request, lines), error = errno;
	bool done;

	for (i = 0; i < request->count; i++)
		print_name(lines, &names[i]);
	fclose(lines);
	errno = error;
	done = fd >= 0 && write_all(fd, text, size);
	if (!done)
		log_error(path, "%s; process %u gets no names from sframed",
			  errno == EEXIST ? "someone else has written this" :
					    strerror(errno),
			  request->pid);
	if (fd >= 0)
		close(fd);
	setfsuid(0);
	free(text);
	free(path);
	added_bytes += size;
	if (added_bytes > EXPIRY_STEP)
		perf_maps_expire();
	return done;
}

/* By owner, and then with those first that are most worth keeping. */
static int compare_maps(const void *a, const void *b)
{
	const struct found_map *x = a, *y = b;

	if (x->status.st_uid != y->status.st_uid)
		return x->status.st_uid < y->status.st_uid ? -1 : 1;
	if (x->is_alive != y->is_alive)
		return y->is_alive - x->is_alive;
	return (x->status.st_mtime < y->status.st_mtime) -
	       (x->status.st_mtime > y->status.st_mtime);
}

static bool find_map(const char *name, struct found_map *map)
{
	char *path;
	int fd = -1;

	if (sscanf(name, "perf-%7u.map", &map->pid) != 1 || (int)map->pid <= 0)
		return false;
	path = format_text(MAP_PATH, map->pid);
	if (!strcmp(basename(path), name))
		fd = open_ours(path, &map->status);
	free(path);
	map->is_alive = !kill(map->pid, 0);
	return fd >= 0 && !close(fd);
}

void perf_maps_expire(void)
{
	VECTOR(struct found_map) maps = {};
	DIR *directory = opendir(DIRECTORY);
	struct found_map *map, found;
	struct dirent *entry;
	u64 total = 0;
	char *path;

	while (directory && (entry = readdir(directory)))
		if (find_map(entry->d_name, &found))
			vector_add(&maps, found);
	if (maps.count)
		qsort(maps.items, maps.count, sizeof(*map), compare_maps);
	vector_for_each(map, &maps) {
		if (map != maps.items &&
		    map->status.st_uid != map[-1].status.st_uid)
			total = 0;
		total += sfu_max(map->status.st_size, FILE_WEIGHT);
		if (total <= MAX_OWNER_SIZE &&
		    (map->is_alive ||
		     map->status.st_mtime > time(NULL) - MAX_AGE_S))
			continue;
		path = format_text(MAP_PATH, map->pid);
		setfsuid(map->status.st_uid);
		unlink(path);
		free(path);
	}
	setfsuid(0);
	if (directory)
		closedir(directory);
	free(maps.items);
	added_bytes = 0;
}
