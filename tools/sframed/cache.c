// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table cache: one file per entry, the least recently used removed first.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache.h"

#define SUFFIX ".entry"
#define BLOCK_SIZE 4096

struct stored {
	char *name;
	u64 size;
	struct timespec used;
};

static const char *cache_path; /* NULL if there is no cache */
static u64 cache_limit, cache_size;

static u64 on_disk(u64 size)
{
	return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

static int compare_use(const void *a, const void *b)
{
	const struct timespec *left = &((const struct stored *)a)->used;
	const struct timespec *right = &((const struct stored *)b)->used;

	if (left->tv_sec != right->tv_sec)
		return left->tv_sec < right->tv_sec ? -1 : 1;
	return left->tv_nsec - right->tv_nsec;
}

/* Removes the least recently used entries, down to @size. */
static void prune(u64 size)
{
	VECTOR(struct stored) entries = { NULL };
	DIR *directory = opendir(cache_path);
	struct dirent *found;
	struct stored *entry;
	struct stat status;

	cache_size = 0;
	while (directory && (found = readdir(directory))) {
		if (!strstr(found->d_name, SUFFIX) ||
		    fstatat(dirfd(directory), found->d_name, &status,
			    AT_SYMLINK_NOFOLLOW))
			continue;
		vector_add(&entries,
			   (struct stored){ format_text("%s", found->d_name),
					    on_disk(status.st_size),
					    status.st_mtim });
		cache_size += on_disk(status.st_size);
	}
	if (entries.count)
		qsort(entries.items, entries.count, sizeof(*entry), compare_use);
	vector_for_each(entry, &entries) {
		if (cache_size > size &&
		    !unlinkat(dirfd(directory), entry->name, 0))
			cache_size -= entry->size;
		free(entry->name);
	}
	free(entries.items);
	if (directory)
		closedir(directory);
}

void cache_open(const char *directory, u64 limit)
{
	struct stat status;

	if (!limit)
		return;
	if ((mkdir(directory, 0700) && errno != EEXIST) ||
	    stat(directory, &status)) {
		log_error(directory, "%s; running without a cache",
			  strerror(errno));
	} else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
		   status.st_mode & 0022) {
		log_error(
			directory,
			"not a directory that only we can write; running without a cache");
	} else {
		cache_path = directory;
		cache_limit = limit;
		prune(limit);
	}
}

/* A new version of a file takes the place of the old one. */
static char *path_of(const struct entry_key *key)
{
	return format_text("%s/%x-%llx-%x" SUFFIX, cache_path,
			   key->identity.device, key->identity.inode,
			   key->identity.generation);
}

bool cache_read(const struct entry_key *key, struct blob *entry)
{
	struct error_message ignored;
	char *path;
	bool found;
	int fd;

	if (!cache_path)
		return false;
	path = path_of(key);
	fd = open_regular(AT_FDCWD, path, &ignored);
	free(path);
	if (fd < 0)
		return false;
	found = read_whole(fd, ENTRY_MAX_SIZE, entry, &ignored);
	futimens(fd, NULL);
	close(fd);
	return found;
}

void cache_write(const struct entry_key *key, const struct blob *entry)
{
	u64 size = on_disk(entry->size);
	static bool has_logged;
	struct replacement file;
	struct error_message message;
	char *path;

	if (!cache_path || size > cache_limit)
		return;
	/* Well below the limit, so that not every write has to prune. */
	if (cache_size + size > cache_limit)
		prune((cache_limit - size) / 4 * 3);
	path = path_of(key);
	/* No fsync: what a crash damages fails its checksum, and is made again. */
	if (replacement_begin(&file, path, 0600, &message) &&
	    replacement_end(&file, write_all(file.fd, entry->data, entry->size),
			    &message)) {
		cache_size += size;
	} else if (!has_logged) {
		log_error(path, "%s; tables are not being cached", message.text);
		has_logged = true;
	}
	free(path);
}
