// SPDX-License-Identifier: GPL-2.0-only
/* Finds .eh_frame without section headers, and .debug_frame in debug files. */
#include <fcntl.h>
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
	struct stat debug_status, status;

	/*
	 * Trust a debug file only if it belongs to root or to the file's owner.
	 */
	if (fstat(debug->fd, &debug_status) || fstat(image->fd, &status) ||
	    (debug_status.st_uid && debug_status.st_uid != status.st_uid) ||
	    debug->arch != image->arch)
		return false;
	if (!link->build_id[0])
		return has_checksum(debug, link->checksum);
	return image_build_id(debug, build_id) &&
	       !strcmp(build_id, link->build_id);
}

/* Frees @path. */
static bool try_debug_file(struct image *image, const struct debug_link *link,
			   char *path, struct section *section)
{
	struct error_message ignored;
	int fd = open_regular(AT_FDCWD, path, &ignored);
	struct image *debug = fd >= 0 ? image_open(fd, NULL, &ignored) : NULL;
	bool found = debug && belongs_to(debug, image, link) &&
		     read_debug_frame(debug, section);

	image_close(debug);
	if (fd >= 0)
		close(fd);
	free(path);
	return found;
}

static bool follow_debug_link(struct image *image, struct debug_link *link,
			      struct section *section)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_ROOT "/", "" } };
	const char *slash = strrchr(image->path, '/');
	int directory = slash ? slash + 1 - image->path : 0;
	struct section contents;
	bool found = false;
	const char *name;
	size_t i, size;

	if (!image_read_section(image, ".gnu_debuglink", &contents))
		return false;
	name = (const char *)contents.bytes.data;
	size = contents.bytes.size;
	if (size > 4 && memchr(name, 0, size - 4) && !strchr(name, '/')) {
		link->checksum = sfu_le32(contents.bytes.data + size - 4);
		for (i = 0; i < ARRAY_SIZE(places) && !found; i++)
			found = try_debug_file(
				image, link,
				format_text("%s%.*s%s%s", places[i][0],
					    directory, image->path,
					    places[i][1], name),
				section);
	}
	free(contents.bytes.data);
	return found;
}

bool locate_debug_frame(struct image *image, struct section *section)
{
	struct debug_link link = { "" };

	if (read_debug_frame(image, section))
		return true;
	if (image->fd < 0)
		return false;
	if (image_build_id(image, link.build_id) &&
	    try_debug_file(image, &link,
			   format_text(DEBUG_ROOT "/.build-id/%.2s/%s.debug",
				       link.build_id, link.build_id + 2),
			   section))
		return true;
	return image->path && follow_debug_link(image, &link, section);
}
