/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An open ELF file. It is read, never mapped, so a file that shrinks causes an
 * error and not SIGBUS.
 */
#ifndef _ELF_IMAGE_H
#define _ELF_IMAGE_H

#include <gelf.h>

#include "common/util.h"

#define IMAGE_WINDOW 4096
#define IMAGE_MAX_SECTION (1ul << 30)
#define BUILD_ID_TEXT_SIZE 129

struct image {
	int fd; /* not owned; -1 for an image in memory */
	const char *path; /* to look for a debug file beside it; may be NULL */
	Elf *elf;
	GElf_Ehdr header;
	enum sfu_arch arch;
	struct sfu_layout layout;
	struct blob memory;
	u64 size;

	u64 window_address, window_size;
	u8 window[IMAGE_WINDOW];
};

struct section {
	struct blob bytes; /* to be freed */
	u64 address;
};

struct image *image_open(int fd, const char *path,
			 struct error_message *message);
struct image *image_open_memory(const void *bytes, size_t size,
				struct error_message *message);
/* The vDSO of this process. */
struct image *image_open_vdso(struct error_message *message);
void image_close(struct image *image);

/* Opens the file too, and logs why it fails. */
struct image *open_image(const char *path);
/* Closes the image and its descriptor. */
void close_image(struct image *image);

bool image_read(struct image *image, u64 offset, void *to, size_t size);
bool image_read_blob(struct image *image, u64 offset, u64 size,
		     struct blob *blob);
/* The loadable segment, of code or not, that holds @address. */
const struct sfu_segment *image_segment(const struct image *image, u64 address);
bool image_is_code(const struct image *image, u64 address, u64 size);
/* Up to *@size bytes at @address, valid until the next call; or NULL. */
const u8 *image_peek(struct image *image, u64 address, u32 *size);
bool image_matches(struct image *image, u64 address, const void *bytes,
		   u32 size);
/* The address of the first match within @range bytes of one segment, or 0. */
u64 image_search(struct image *image, u64 address, u64 range, const void *bytes,
		 u32 size);

bool image_program_header(struct image *image, u32 type, GElf_Phdr *header);
Elf_Scn *image_find_section(struct image *image, const char *name,
			    GElf_Shdr *header);
/* Uncompresses. False if the section is absent, empty or unreadable. */
bool image_read_section(struct image *image, const char *name,
			struct section *section);
/* The bytes of PT_GNU_SFRAME. */
bool image_read_sframe(struct image *image, struct section *section);
bool image_dynamic_tag(struct image *image, s64 tag, u64 *value);
bool image_build_id(struct image *image, char text[BUILD_ID_TEXT_SIZE]);

struct symbol_visitor {
	/* The name lasts as long as the image. */
	void (*visit)(void *context, const GElf_Sym *symbol, const char *name);
	void *context;
	bool with_names;
};

void image_visit_functions(struct image *image, struct symbol_visitor visitor);

#endif /* _ELF_IMAGE_H */
