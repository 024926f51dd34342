// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads the segments, sections, symbols and build-id of an untrusted ELF file.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "image.h"

#define MAX_NOTES_SIZE 65536
#define MAX_DYNAMIC_TAGS 4096
#define SYMBOLS_PER_READ 1024

#define FIRST_LOOK 256

bool image_read(struct image *image, u64 offset, void *to, size_t size)
{
	if (offset > image->size || size > image->size - offset)
		return false;
	if (image->fd >= 0)
		return read_at(image->fd, to, size, offset);
	memcpy(to, image->memory.data + offset, size);
	return true;
}

bool image_read_blob(struct image *image, u64 offset, u64 size,
		     struct blob *blob)
{
	*blob = (struct blob){ NULL };
	if (size > sfu_min(image->size, IMAGE_MAX_SECTION))
		return false;
	blob->data = reallocate(NULL, size, 1);
	blob->size = size;
	if (image_read(image, offset, blob->data, size))
		return true;
	free(blob->data);
	*blob = (struct blob){ NULL };
	return false;
}

static enum sfu_error read_for_core(void *image, u64 offset, void *to, u32 size)
{
	return image_read(image, offset, to, size) ? SFU_OK :
						     SFU_ERR_UNREADABLE;
}

static bool check_kind(struct image *image, struct error_message *message)
{
	const GElf_Ehdr *header = &image->header;
	u8 magic[SELFMAG];

	if (!image_read(image, 0, magic, SELFMAG) ||
	    memcmp(magic, ELFMAG, SELFMAG))
		return fail(message, "not an ELF file");
	if (!image->elf || !gelf_getehdr(image->elf, &image->header))
		return fail(message, "a truncated or damaged ELF file");
	if (header->e_ident[EI_CLASS] != ELFCLASS64)
		return fail(message,
			    "a 32-bit ELF file; only 64-bit ones are unwound");
	if (header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64))
		return fail(
			message,
			"an ELF file for a foreign architecture (machine %u%s), not x86-64 or AArch64",
			header->e_machine,
			header->e_ident[EI_DATA] == ELFDATA2LSB ?
				"" :
				", big-endian");
	if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
		return fail(message, "%s, not a program or shared library",
			    header->e_type == ET_REL ?
				    "an object file" :
			    header->e_type == ET_CORE ?
				    "a core dump" :
				    "an unknown kind of ELF file");
	image->arch = header->e_machine == EM_X86_64 ? SFU_X86_64 : SFU_ARM64;
	return true;
}

static struct image *finish_opening(struct image *image,
				    struct error_message *message)
{
	const struct sfu_source source = { .size = image->size,
					   .read = read_for_core,
					   .context = image };
	enum sfu_error error;

	if (check_kind(image, message)) {
		/* The module's own reader, so that both see the same segments. */
		error = sfu_layout_read(&image->layout, &source, image->arch);
		if (!error)
			return image;
		fail(message, "%s", sfu_error_text(error));
	}
	image_close(image);
	return NULL;
}

struct image *image_open(int fd, const char *path, struct error_message *message)
{
	off_t size = file_size(fd);
	struct image *image;

	if (size < 0) {
		fail_errno(message);
		return NULL;
	}
	elf_version(EV_CURRENT);
	image = allocate(sizeof(*image));
	image->fd = fd;
	image->path = path;
	image->size = size;
	image->elf = elf_begin(fd, ELF_C_READ, NULL);
	return finish_opening(image, message);
}

struct image *image_open_memory(const void *bytes, size_t size,
				struct error_message *message)
{
	struct image *image = allocate(sizeof(*image));

	elf_version(EV_CURRENT);
	image->fd = -1;
	image->size = size;
	image->memory.data = memcpy(allocate(size), bytes, size);
	image->elf = elf_memory((char *)image->memory.data, size);
	return finish_opening(image, message);
}

struct image *image_open_vdso(struct error_message *message)
{
	const Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR);

	if (!header) {
		fail(message, "this process has no vDSO");
		return NULL;
	}
	/* The section headers come last. */
	return image_open_memory(header,
				 header->e_shoff +
					 header->e_shnum * sizeof(Elf64_Shdr),
				 message);
}

void image_close(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	free(image->memory.data);
	free(image);
}

struct image *open_image(const char *path)
{
	struct error_message message;
	int fd = open_regular(AT_FDCWD, path, &message);
	struct image *image = fd >= 0 ? image_open(fd, path, &message) : NULL;

	if (image)
		return image;
	log_error(path, "%s", message.text);
	if (fd >= 0)
		close(fd);
	return NULL;
}

void close_image(struct image *image)
{
	int fd = image->fd;

	image_close(image);
	close(fd);
}

const struct sfu_segment *image_segment(const struct image *image, u64 address)
{
	const struct sfu_layout *layout = &image->layout;

	return sfu_segment_at_address(layout->code, layout->nr_code, address) ?:
		       sfu_segment_at_address(layout->data, layout->nr_data,
					      address);
}

bool image_is_code(const struct image *image, u64 address, u64 size)
{
	const struct sfu_segment *segment =
		sfu_segment_at_address(image->layout.code,
				       image->layout.nr_code, address);

	return segment && size <= segment->address + segment->size - address;
}

const u8 *image_peek(struct image *image, u64 address, u32 *size)
{
	const struct sfu_segment *segment = image_segment(image, address);
	u64 left, at = address - image->window_address;

	if (!segment)
		return NULL;
	left = sfu_min(segment->address + segment->size - address, IMAGE_WINDOW);
	*size = sfu_min(*size, left);
	if (at < image->window_size && *size <= image->window_size - at)
		return image->window + at;
	/* After a jump to a distant address, little is usually read there. */
	if (at > image->window_size + FIRST_LOOK)
		left = sfu_min(left, sfu_max(*size, FIRST_LOOK));
	image->window_address = address;
	image->window_size = 0;
	if (!image_read(image, segment->offset + (address - segment->address),
			image->window, left))
		return NULL;
	image->window_size = left;
	return image->window;
}

bool image_matches(struct image *image, u64 address, const void *bytes, u32 size)
{
	u32 available = size;
	const u8 *actual = image_peek(image, address, &available);

	return actual && available == size && !memcmp(actual, bytes, size);
}

u64 image_search(struct image *image, u64 address, u64 range, const void *bytes,
		 u32 size)
{
	const u8 *window, *match;
	u32 available;

	for (;;) {
		available = sfu_min(range, IMAGE_WINDOW);
		window = image_peek(image, address, &available);
		if (!window || available < size)
			return 0;
		match = memmem(window, available, bytes, size);
		if (match)
			return address + (match - window);
		address += available - size + 1;
		range -= available - size + 1;
	}
}

bool image_program_header(struct image *image, u32 type, GElf_Phdr *header)
{
	int i;

	for (i = 0; gelf_getphdr(image->elf, i, header); i++)
		if (header->p_type == type)
			return true;
	return false;
}

Elf_Scn *image_find_section(struct image *image, const char *name,
			    GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	const char *found;
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return NULL;
	while ((section = elf_nextscn(image->elf, section))) {
		if (!gelf_getshdr(section, header))
			continue;
		found = elf_strptr(image->elf, names, header->sh_name);
		if (found && !strcmp(found, name))
			break;
	}
	return section;
}

static bool uncompress_section(Elf_Scn *section, bool gnu_style,
			       struct blob *blob)
{
	Elf_Data *data;
	GElf_Chdr header;

	if (gnu_style ? elf_compress_gnu(section, 0, 0) < 0 :
			!gelf_getchdr(section, &header) ||
				header.ch_size > IMAGE_MAX_SECTION ||
				elf_compress(section, 0, 0) < 0)
		return false;
	data = elf_getdata(section, NULL);
	if (!data || !data->d_buf)
		return false;
	blob->size = data->d_size;
	blob->data = memcpy(allocate(blob->size), data->d_buf, blob->size);
	return true;
}

bool image_read_section(struct image *image, const char *name,
			struct section *section)
{
	bool gnu_style = !strncmp(name, ".zdebug", strlen(".zdebug"));
	GElf_Shdr header;
	Elf_Scn *found = image_find_section(image, name, &header);

	*section = (struct section){ .address = found ? header.sh_addr : 0 };
	if (!found || header.sh_type == SHT_NOBITS || !header.sh_size)
		return false;
	if (gnu_style || header.sh_flags & SHF_COMPRESSED)
		return uncompress_section(found, gnu_style, &section->bytes);
	return image_read_blob(image, header.sh_offset, header.sh_size,
			       &section->bytes);
}

bool image_read_sframe(struct image *image, struct section *section)
{
	const struct sfu_segment *segment = &image->layout.sframe;

	section->address = segment->address;
	return image->layout.has_sframe &&
	       image_read_blob(image, segment->offset, segment->size,
			       &section->bytes);
}

bool image_dynamic_tag(struct image *image, s64 tag, u64 *value)
{
	GElf_Phdr header;
	const u8 *entry;
	u32 size;
	u64 i;

	if (!image_program_header(image, PT_DYNAMIC, &header))
		return false;
	for (i = 0; i < sfu_min(header.p_filesz / 16, MAX_DYNAMIC_TAGS); i++) {
		size = 16;
		entry = image_peek(image, header.p_vaddr + 16 * i, &size);
		if (!entry || size < 16 || sfu_le64(entry) == DT_NULL)
			break;
		if (sfu_le64(entry) == (u64)tag) {
			*value = sfu_le64(entry + 8);
			return true;
		}
	}
	return false;
}

static bool find_build_id(Elf_Data *notes, char *text)
{
	size_t next = 0, name, id, i;
	GElf_Nhdr note;

	while (notes && (next = gelf_getnote(notes, next, &note, &name, &id))) {
		const u8 *bytes = notes->d_buf;

		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
		    memcmp(bytes + name, "GNU", 4) || note.n_descsz < 2 ||
		    note.n_descsz > BUILD_ID_TEXT_SIZE / 2)
			continue;
		for (i = 0; i < note.n_descsz; i++)
			sprintf(text + 2 * i, "%02x", bytes[id + i]);
		return true;
	}
	return false;
}

bool image_build_id(struct image *image, char text[BUILD_ID_TEXT_SIZE])
{
	GElf_Shdr section_header;
	Elf_Scn *section = image_find_section(image, ".note.gnu.build-id",
					      &section_header);
	GElf_Phdr header;
	int i;

	/* A debug file's program headers do not describe its own layout. */
	if (section)
		return find_build_id(elf_getdata(section, NULL), text);
	for (i = 0; gelf_getphdr(image->elf, i, &header); i++)
		if (header.p_type == PT_NOTE &&
		    header.p_filesz <= MAX_NOTES_SIZE &&
		    find_build_id(elf_getdata_rawchunk(
					  image->elf, header.p_offset,
					  header.p_filesz,
					  header.p_align == 8 ? ELF_T_NHDR8 :
								ELF_T_NHDR),
				  text))
			return true;
	return false;
}

/* Reads the symbols in batches, since libelf would keep them all in memory. */
void image_visit_functions(struct image *image, struct symbol_visitor visitor)
{
	GElf_Sym symbols[SYMBOLS_PER_READ], *symbol;
	u64 done, count, total;
	GElf_Shdr header;

	if (!image_find_section(image, ".symtab", &header) &&
	    !image_find_section(image, ".dynsym", &header))
		return;
	total = header.sh_type == SHT_NOBITS ? 0 :
					       header.sh_size / sizeof(*symbol);
	for (done = 0; done < total; done += count) {
		count = sfu_min(total - done, SYMBOLS_PER_READ);
		if (!image_read(image, header.sh_offset + done * sizeof(*symbol),
				symbols, count * sizeof(*symbol)))
			return;
		for (symbol = symbols; symbol < symbols + count; symbol++) {
			int type = GELF_ST_TYPE(symbol->st_info);

			if ((type != STT_FUNC && type != STT_GNU_IFUNC) ||
			    symbol->st_shndx == SHN_UNDEF)
				continue;
			visitor.visit(visitor.context, symbol,
				      visitor.with_names ?
					      elf_strptr(image->elf,
							 header.sh_link,
							 symbol->st_name) :
					      NULL);
		}
	}
}
