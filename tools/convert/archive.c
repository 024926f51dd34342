// SPDX-License-Identifier: GPL-2.0-only
/* Converts an archive's members one by one, and joins their tables. */
#include <stdlib.h>
#include <string.h>

#include "archive.h"
#include "elf/archive.h"

/* Segments must come in order. The last one grows once there is no room for more. */
static void add_segment(struct sfu_layout *layout, u64 offset, u64 size)
{
	struct sfu_segment *last =
		&layout->code[sfu_max(layout->nr_code, 1) - 1];

	if (layout->nr_code == SFU_MAX_SEGMENTS ||
	    (layout->nr_code && offset < last->offset + last->size))
		last->size = sfu_max(last->size, offset + size - last->offset);
	else
		layout->code[layout->nr_code++] =
			(struct sfu_segment){ offset, offset, size };
}

/* A function's encoded rows do not depend on its address, so they are copied. */
static void add_functions(struct encoder *to, const struct encoder *from,
			  const struct image *image, u64 member_offset)
{
	const struct encoder_entry *entry;
	const struct sfu_segment *segment;
	struct encoder_entry moved;

	vector_for_each(entry, &from->index) {
		if (!image_is_code(image, entry->start, entry->size))
			continue;
		segment = image_segment(image, entry->start);
		moved = *entry;
		moved.start += member_offset + segment->offset -
			       segment->address;
		moved.data += to->data.count;
		vector_add(&to->index, moved);
	}
	vector_reserve(&to->data, from->data.count);
	memcpy(to->data.items + to->data.count, from->data.items,
	       from->data.count);
	to->data.count += from->data.count;
}

static void add_member(struct image *image, u64 offset, struct conversion *all,
		       struct sfu_layout *layout)
{
	struct conversion one = { .strict = all->strict };
	struct error_message ignored;
	u32 i;

	if (convert(image, &one, &ignored) &&
	    encoder_size(&all->encoder) + encoder_size(&one.encoder) <=
		    SFU_MAX_SFRAME_SIZE) {
		add_functions(&all->encoder, &one.encoder, image, offset);
		for (i = 0; i < image->layout.nr_code; i++)
			add_segment(layout,
				    offset + image->layout.code[i].offset,
				    image->layout.code[i].size);
		all->code_bytes += one.code_bytes;
	}
	encoder_release(&one.encoder);
}

/* Is every segment inside the member, and within the span of one table? */
static bool fits(const struct image *image, const struct member *member,
		 const struct sfu_layout *layout)
{
	u64 first = layout->nr_code ? layout->code[0].offset : member->offset;
	u32 i;

	for (i = 0; i < image->layout.nr_code; i++)
		if (image->layout.code[i].offset + image->layout.code[i].size >
		    member->size)
			return false;
	return member->offset + member->size - first < SFU_MAX_TABLE_SPAN;
}

bool convert_archive(int fd, const char *path, enum sfu_arch arch,
		     struct conversion *conversion, struct sfu_layout *layout)
{
	const struct member *member;
	struct archive archive;
	struct image *image;

	if (!archive_open(&archive, fd, path))
		return false;
	*layout = (struct sfu_layout){ .nr_code = 0 };
	conversion->encoder =
		(struct encoder){ .arch = arch, .strict = conversion->strict };
	vector_for_each(member, &archive.members) {
		image = archive_open_member(&archive, member);
		if (image && image->arch == arch && fits(image, member, layout))
			add_member(image, member->offset, conversion, layout);
		image_close(image);
	}
	archive_close(&archive);
	if (encoder_seal(&conversion->encoder))
		return true;
	encoder_release(&conversion->encoder);
	return false;
}

struct sfu_table *convert_archive_to_table(int fd, const char *path,
					   enum sfu_arch arch)
{
	struct conversion conversion = { .strict = false };
	struct sfu_layout layout;
	struct sfu_table *table;
	struct blob bytes;

	if (!convert_archive(fd, path, arch, &conversion, &layout))
		return NULL;
	bytes = encoder_blob(&conversion.encoder);
	build_table(&bytes, 0, arch, &layout, &table);
	free(bytes.data);
	encoder_release(&conversion.encoder);
	return table;
}
