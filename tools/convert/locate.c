// SPDX-License-Identifier: GPL-2.0-only
/* Finds .eh_frame without section headers, and .debug_frame in debug files. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "cfi/cursor.h"
#include "locate.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define EH_FRAME_HDR_VERSION 1

/* The section's size is not known, so its terminator must end it. */
static bool read_rest_of_segment(struct image *image, u64 address,
				 struct section *section)
{
	const struct sfu_segment *segment = image_segment(image, address);
	u64 skipped = segment ? address - segment->address : 0;

	section->address = address;
	return segment && image_read_blob(image, segment->offset + skipped,
					  sfu_min(segment->size - skipped,
						  IMAGE_MAX_SECTION),
					  &section->bytes);
}

static bool follow_header(struct image *image, struct section *section)
{
	struct cursor cursor;
	GElf_Phdr header;
	const u8 *bytes;
	u32 size = 16;
	u64 address;

	if (!image_program_header(image, PT_GNU_EH_FRAME, &header))
		return false;
	bytes = image_peek(image, header.p_vaddr, &size);
	if (!bytes || size < 4 || bytes[0] != EH_FRAME_HDR_VERSION)
		return false;
	cursor = cursor_over(bytes + 4, size - 4, header.p_vaddr + 4);
	address = cursor_pointer(&cursor, bytes[1]);
	return !cursor.failed && read_rest_of_segment(image, address, section);
}

/*
 * In a static program without section headers, nothing points to .eh_frame.
 * Search for the bytes of its first CIE.
 */
static bool search_segments(struct image *image,
			    const struct sfu_segment *segment, u32 count,
			    struct section *section)
{
	static const u8 first_cie[] = { 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0 };
	struct blob bytes;
	u64 address = 0;
	const u8 *found;

	for (; count-- && !address; segment++) {
		if (!image_read_blob(image, segment->offset, segment->size,
				     &bytes))
			continue;
		found = bytes.size > 1 ? memmem(bytes.data + 1, bytes.size - 1,
						first_cie, sizeof(first_cie)) :
					 NULL;
		if (found)
			address = segment->address + (found - 1 - bytes.data);
		free(bytes.data);
	}
	return address && read_rest_of_segment(image, address, section);
}

bool locate_eh_frame(struct image *image, struct section *section)
{
	const struct sfu_layout *layout = &image->layout;

	if (image_read_section(image, ".eh_frame", section) ||
	    follow_header(image, section))
		return true;
	return !elf_nextscn(image->elf, NULL) &&
	       (search_segments(image, layout->data, layout->nr_data, section) ||
		search_segments(image, layout->code, layout->nr_code, section));
}

static bool read_debug_frame(struct image *image, struct section *section)
{
	return image_read_section(image, ".debug_frame", section) ||
	       image_read_section(image, ".zdebug_frame", section);
}

struct debug_link {
	char build_id[BUILD_ID_TEXT_SIZE];
	char name[NAME_MAX + 1];
	u32 checksum;
};

static bool has_checksum(struct image *debug, u32 wanted)
{
	unsigned long checksum = 0;
	u64 offset, size;

	for (offset = 0; offset < debug->size; offset += size) {
		size = sfu_min(debug->size - offset, IMAGE_WINDOW);
		if (!image_read(debug, offset, debug->window, size))
			return false;
		checksum = crc32(checksum, debug->window, size);
	}
	return checksum == wanted;
}

static bool belongs_to(struct image *debug, struct image *image,
		       const struct debug_link *link)
{
	char build_id[BUILD_ID_TEXT_SIZE];

	if (debug->arch != image->arch)
		return false;
	if (!link->build_id[0])
		return has_checksum(debug, link->checksum);
	return image_build_id(debug, build_id) &&
	       !strcmp(build_id, link->build_id);
}

/*
 * Opens a debug file if it belongs to root or to the owner of @image. For an image
 * without a path, only root may be able to write it. Frees @path.
 */
static int open_trusted(struct image *image, char *path, struct stat *status)
{
	struct error_message ignored;
	int fd = open_regular(AT_FDCWD, path, &ignored);
	struct stat own;

	free(path);
	if (fd < 0)
		return -1;
	if (!fstat(fd, status) &&
	    (!image->path ? only_root_writes(status) :
			    !status->st_uid || (!fstat(image->fd, &own) &&
						own.st_uid == status->st_uid)))
		return fd;
	close(fd);
	return -1;
}

/* Also fills in the build-id of @link. */
static int open_by_build_id(struct image *image, struct debug_link *link,
			    struct stat *status)
{
	if (!image_build_id(image, link->build_id))
		return -1;
	return open_trusted(image,
			    format_text(DEBUG_ROOT "/.build-id/%.2s/%s.debug",
					link->build_id, link->build_id + 2),
			    status);
}

/* Fills in the name and the checksum of @link. */
static bool read_debug_link(struct image *image, struct debug_link *link)
{
	struct section contents;
	const char *name;
	bool valid;
	size_t size;

	if (!image->path ||
	    !image_read_section(image, ".gnu_debuglink", &contents))
		return false;
	name = (const char *)contents.bytes.data;
	size = contents.bytes.size;
	valid = size > 4 &&
		memchr(name, 0, sfu_min(size - 4, sizeof(link->name))) &&
		!strchr(name, '/');
	if (valid) {
		strcpy(link->name, name);
		link->checksum = sfu_le32(contents.bytes.data + size - 4);
	}
	free(contents.bytes.data);
	return valid;
}

/* What comes before and after the file's directory, in the places to look. */
static const char *const places[][2] = { { "", "" },
					 { "", ".debug/" },
					 { DEBUG_ROOT "/", "" } };

static int open_by_name(struct image *image, const struct debug_link *link,
			size_t place)
{
	const char *slash = strrchr(image->path, '/');
	int directory = slash ? slash + 1 - image->path : 0;
	struct stat status;

	return open_trusted(image,
			    format_text("%s%.*s%s%s", places[place][0],
					directory, image->path,
					places[place][1], link->name),
			    &status);
}

/* Closes @fd, which may be -1. */
static bool try_debug_file(struct image *image, const struct debug_link *link,
			   int fd, struct section *section)
{
	struct error_message ignored;
	struct image *debug;
	bool found;

	if (fd < 0)
		return false;
	debug = image_open(fd, NULL, &ignored);
	found = debug && belongs_to(debug, image, link) &&
		read_debug_frame(debug, section);
	image_close(debug);
	close(fd);
	return found;
}

bool locate_debug_frame(struct image *image, struct section *section)
{
	struct debug_link link = { "" };
	struct stat status;
	size_t place;

	if (read_debug_frame(image, section))
		return true;
	if (image->fd < 0)
		return false;
	if (try_debug_file(image, &link,
			   open_by_build_id(image, &link, &status), section))
		return true;
	if (!read_debug_link(image, &link))
		return false;
	for (place = 0; place < ARRAY_SIZE(places); place++)
		if (try_debug_file(image, &link,
				   open_by_name(image, &link, place), section))
			return true;
	return false;
}

bool locate_is_shared(struct image *image, u64 *stamp)
{
	struct debug_link link = { "" };
	struct stat status;
	int fd = open_by_build_id(image, &link, &status);
	size_t place;

	*stamp = 0;
	if (fd >= 0) {
		close(fd);
		*stamp = timespec_ns(&status.st_ctim);
		return only_root_writes(&status);
	}
	if (!read_debug_link(image, &link))
		return true;
	for (place = 0; place < ARRAY_SIZE(places); place++) {
		fd = open_by_name(image, &link, place);
		if (fd >= 0) {
			close(fd);
			return false;
		}
	}
	return true;
}
