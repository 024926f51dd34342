// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the cache's directory. The least recently used files are removed first. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache_dir.h"
#include "queue.h"

#define BLOCK_SIZE 4096
#define LINK_SIZE 512 /* about that of an inode and a directory entry */

struct stored {
	char *name;
	u64 size;
	struct timespec used;
};

static const char *cache_path;
static int directory = -1; /* if there is no cache */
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

/* The room that a file takes, or 0 if it is not one of ours. */
static u64 measure(const char *name, struct stat *status)
{
	if (fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (S_ISLNK(status->st_mode))
		return strstr(name, SUFFIX_LINK) ? LINK_SIZE : 0;
	if (strstr(name, SUFFIX_TABLE) || strstr(name, SUFFIX_V1))
		return on_disk(status->st_size ?: 1);
	return 0;
}

/* Removes the least recently used files, down to @size. */
static void prune(u64 size)
{
	int fd = openat(directory, ".", O_RDONLY | O_CLOEXEC);
	DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
	VECTOR(struct stored) files = { NULL };
	struct dirent *found;
	struct stored *file;
	struct stat status;
	u64 room;

	if (!listing) {
		close(fd);
		return;
	}
	cache_size = 0;
	while ((found = readdir(listing))) {
		queue_take();
		room = measure(found->d_name, &status);
		if (!room)
			continue;
		vector_add(&files,
			   (struct stored){ format_text("%s", found->d_name),
					    room, status.st_mtim });
		cache_size += room;
	}
	closedir(listing);
	if (cache_size > size)
		qsort(files.items, files.count, sizeof(*file), compare_use);
	vector_for_each(file, &files) {
		if (cache_size > size && !unlinkat(directory, file->name, 0)) {
			cache_size -= file->size;
			queue_take();
		}
		free(file->name);
	}
	free(files.items);
}

/* Returns an errno value. */
static int open_directory(void)
{
	struct stat status;
	int error;

	if (!mkdir(cache_path, 0700) || errno == EEXIST)
		directory = open(cache_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0) {
		error = errno;
		log_error(cache_path, "%s; running without a cache",
			  strerror(error));
		return error;
	}
	if (fstat(directory, &status) || status.st_uid != geteuid() ||
	    status.st_mode & 0022) {
		log_error(
			cache_path,
			"not a directory that only we can write; running without a cache");
		close(directory);
		directory = -1;
		return EPERM;
	}
	prune(cache_limit);
	return 0;
}

void cache_dir_init(const char *path, u64 limit)
{
	cache_path = path;
	cache_limit = limit;
	if (limit)
		open_directory();
}

/* Call when making a file has failed. True if it is worth trying again. */
static bool recreate_if_deleted(void)
{
	int error;

	if (errno != ENOENT)
		return false;
	close(directory);
	directory = -1;
	error = open_directory();
	/* systemd lets us write only the directory, and makes it at each start. */
	if (error == EROFS)
		errx(EXIT_FAILURE, "the cache was deleted; exiting, to restart");
	return !error;
}

void cache_dir_log_failure(void)
{
	static bool has_logged;

	if (!has_logged && directory >= 0)
		log_error(cache_path, "%s; tables are not being cached",
			  strerror(errno));
	has_logged = true;
}

static bool make_room(u64 size)
{
	if (directory < 0 || size > cache_limit)
		return false;
	/* Well below the limit, so that not every write has to prune. */
	if (cache_size + size > cache_limit)
		prune((cache_limit - size) / 4 * 3);
	return true;
}

int cache_dir_open(const char *name)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOATIME;
	int fd = directory >= 0 ? openat(directory, name, flags) : -1;

	if (fd >= 0)
		futimens(fd, NULL);
	return fd;
}

void cache_dir_touch(const char *name)
{
	utimensat(directory, name, NULL, AT_SYMLINK_NOFOLLOW);
}

int cache_dir_create(const char *name, u64 size)
{
	const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC |
			  O_NOFOLLOW | O_NONBLOCK;
	int fd;

	if (!make_room(on_disk(size)))
		return -1;
	fd = openat(directory, name, flags, 0600);
	if (fd < 0 && recreate_if_deleted())
		fd = openat(directory, name, flags, 0600);
	if (fd < 0)
		cache_dir_log_failure();
	else
		cache_size += on_disk(size);
	return fd;
}

void cache_dir_link(const char *name, const char *target)
{
	if (!make_room(LINK_SIZE))
		return;
	if (!symlinkat(target, directory, name))
		cache_size += LINK_SIZE;
	else if (errno != EEXIST || unlinkat(directory, name, 0) ||
		 symlinkat(target, directory, name))
		cache_dir_log_failure();
}

void cache_dir_remove(const char *name)
{
	unlinkat(directory, name, 0);
}
