// SPDX-License-Identifier: GPL-2.0-only
/* Reads a core dump. It does not use libelf, which rejects truncated files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core.h"

#define MAX_SEGMENTS (1 << 22)
#define MAX_NOTES_SIZE (1 << 30)
#define HEAD_SIZE 4096
#define DELETED " (deleted)"

/* Offsets in NT_PRSTATUS and NT_PRPSINFO, the same for both architectures. */
#define STATUS_TID 32
#define STATUS_REGISTERS 112
#define INFO_PID 24
#define INFO_NAME 40

struct notes {
	VECTOR(struct mapping) mappings;
	char name[16];
};

static const Elf64_Phdr *segment_at(const struct core *core, u64 address)
{
	size_t low = 0, high = core->segments.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const Elf64_Phdr *segment = &core->segments.items[middle];

		if (address - segment->p_vaddr < segment->p_memsz)
			return segment;
		if (address < segment->p_vaddr)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

static bool read_dumped(struct core *core, u64 address, void *to, u32 size)
{
	const Elf64_Phdr *segment = segment_at(core, address);
	u64 offset = segment ? address - segment->p_vaddr : 0;

	return segment && offset < segment->p_filesz &&
	       size <= segment->p_filesz - offset &&
	       read_at(core->fd, to, size, segment->p_offset + offset);
}

/* Code is not in the dump, so it is read from the mapped file. */
static bool copy_from_core(struct sfu_env *env, u64 address, void *to, u32 size)
{
	const struct object *object;
	struct sfu_code code;

	if (read_dumped((struct core *)env, address, to, size))
		return true;
	object = sfu_env_code(env, address, &code) ? code.owner : NULL;
	return object && object->image &&
	       image_read(object->image, address - code.bias, to, size);
}

/*
 * A dump has each file's first page, with its program headers and build-id.
 * Stripping changes only the ELF header, so that is left out.
 */
static bool is_same_build(struct core *core, const struct object *object,
			  int fd, struct error_message *message)
{
	const size_t skipped = sizeof(Elf64_Ehdr);
	u8 dumped[HEAD_SIZE], now[HEAD_SIZE];
	ssize_t size = pread(fd, now, sizeof(now), 0);
	const Elf64_Phdr *head = segment_at(core, object->first.start);

	if (object->first.offset || (head && head->p_flags & PF_W) ||
	    !read_dumped(core, object->first.start, dumped, sizeof(dumped))) {
		if (strstr(object->name, DELETED))
			return fail(message, "deleted before the dump");
		log_error(object->name,
			  "used unchecked, since the core lacks its first page");
		return true;
	}
	if (size < (ssize_t)skipped ||
	    memcmp(dumped + skipped, now + skipped, size - skipped))
		return fail(message, "no longer matches the core");
	return true;
}

static int open_matching(struct target *target, const struct object *object,
			 struct error_message *message)
{
	struct core *core = (struct core *)target;
	char *path = format_text("%s%s", core->root, object->name);
	char *mark = strstr(path, DELETED);
	int fd;

	/* A deleted file may have been reinstalled with the same contents. */
	if (mark && !strcmp(mark, DELETED))
		*mark = '\0';
	fd = open_regular(AT_FDCWD, path, message);
	free(path);
	if (fd < 0 || is_same_build(core, object, fd, message))
		return fd;
	close(fd);
	return -1;
}

/* The names point into @note. */
static void read_files(struct notes *notes, const u8 *note, u64 size)
{
	u64 i, count = size >= 16 ? sfu_le64(note) : 0;
	const char *name, *end = (const char *)note + size;

	if (!count || count > (size - 16) / 24)
		return;
	name = (const char *)note + 16 + 24 * count;
	for (i = 0; i < count && memchr(name, 0, end - name); i++) {
		const u8 *entry = note + 16 + 24 * i;

		vector_add(&notes->mappings,
			   (struct mapping){
				   sfu_le64(entry), sfu_le64(entry + 8),
				   sfu_le64(entry + 16) * sfu_le64(note + 8),
				   .name = name[0] == '/' ? name : "" });
		name += strlen(name) + 1;
	}
}

static void read_note(struct core *core, struct notes *notes, u32 type,
		      const u8 *note, u64 size)
{
	struct target *target = &core->target;
	struct thread thread = { .tid = 0 };
	u64 at;

	if (type == NT_PRSTATUS && size > STATUS_REGISTERS &&
	    thread_set_registers(&thread, target->env.arch,
				 note + STATUS_REGISTERS,
				 size - STATUS_REGISTERS)) {
		thread.tid = sfu_le32(note + STATUS_TID);
		thread.own_tid = thread.tid;
		vector_add(&target->threads, thread);
	} else if (type == NT_PRPSINFO &&
		   size >= INFO_NAME + sizeof(notes->name)) {
		target->pid = sfu_le32(note + INFO_PID);
		memcpy(notes->name, note + INFO_NAME, sizeof(notes->name) - 1);
	} else if (type == NT_ARM_SVE && size >= SVE_HEADER_SIZE &&
		   target->threads.count) {
		thread_set_vector_length(
			&target->threads.items[target->threads.count - 1], note);
	} else if (type == NT_FILE) {
		read_files(notes, note, size);
	}
	for (at = 0; type == NT_AUXV && at + 16 <= size; at += 16)
		if (sfu_le64(note + at) == AT_SYSINFO_EHDR)
			core->vdso = sfu_le64(note + at + 8);
}

static void read_notes(struct core *core, struct notes *notes,
		       const struct blob *bytes)
{
	u64 at = 0;

	while (at + sizeof(Elf64_Nhdr) <= bytes->size) {
		const u8 *header = bytes->data + at;
		u64 name_size = sfu_le32(header), size = sfu_le32(header + 4);

		at += sizeof(Elf64_Nhdr) + (name_size + 3) / 4 * 4;
		if (at + size > bytes->size)
			break;
		if (name_size == 5 &&
		    !memcmp(header + sizeof(Elf64_Nhdr), "CORE", 5))
			read_note(core, notes, sfu_le32(header + 8),
				  bytes->data + at, size);
		at += (size + 3) / 4 * 4;
	}
}

/* Sorts by start. A file's mapping comes before the segment that repeats it. */
static int compare_mappings(const void *a, const void *b)
{
	const struct mapping *left = a, *right = b;

	if (left->start != right->start)
		return left->start < right->start ? -1 : 1;
	return !*left->name - !*right->name;
}

static void add_mappings(struct core *core, struct notes *notes)
{
	const Elf64_Phdr *segment;
	struct mapping *mapping;
	u64 done = 0;

	vector_for_each(segment, &core->segments)
		vector_add(&notes->mappings,
			   (struct mapping){
				   segment->p_vaddr,
				   segment->p_vaddr + segment->p_memsz,
				   .name = segment->p_vaddr == core->vdso ?
						   TARGET_VDSO :
						   "" });
	if (notes->mappings.count)
		qsort(notes->mappings.items, notes->mappings.count,
		      sizeof(*mapping), compare_mappings);
	vector_for_each(mapping, &notes->mappings) {
		if (mapping->start < done || mapping->end <= mapping->start)
			continue;
		/* gdb leaves out the segments that it does not dump. */
		segment = segment_at(core, mapping->start);
		mapping->is_code = !segment || segment->p_flags & PF_X;
		target_add(&core->target, mapping);
		done = mapping->end;
	}
}

static void read_contents(struct core *core, const Elf64_Phdr *where)
{
	u64 left = core->size - sfu_min(where->p_offset, core->size);
	struct blob bytes = { .size = sfu_min(where->p_filesz, left) };
	struct notes notes = { .name = "" };
	struct thread *thread;

	bytes.size = sfu_min(bytes.size, MAX_NOTES_SIZE);
	bytes.data = allocate(bytes.size);
	if (read_at(core->fd, bytes.data, bytes.size, where->p_offset))
		read_notes(core, &notes, &bytes);
	add_mappings(core, &notes);
	vector_for_each(thread, &core->target.threads)
		memcpy(thread->name, notes.name, sizeof(thread->name));
	free(notes.mappings.items);
	free(bytes.data);
}

static bool read_header(struct core *core, Elf64_Ehdr *header,
			struct error_message *message)
{
	if (!read_at(core->fd, header, sizeof(*header), 0) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) ||
	    header->e_type != ET_CORE)
		return fail(message, "not a core dump, or a compressed one");
	if (header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64))
		return fail(message,
			    "not the core of a 64-bit x86 or Arm process");
	core->target.env.arch = header->e_machine == EM_X86_64 ? SFU_X86_64 :
								 SFU_ARM64;
	return true;
}

static bool read_segments(struct core *core, struct error_message *message)
{
	Elf64_Phdr segment, notes = { .p_filesz = 0 };
	Elf64_Ehdr header;
	u64 i, at;

	if (!read_header(core, &header, message))
		return false;
	/*
	 * With PN_XNUM, the real count is at the end of the file, which may be
	 * truncated. So read headers up to the notes, which follow them.
	 */
	for (i = 0;
	     i < (header.e_phnum == PN_XNUM ? MAX_SEGMENTS : header.e_phnum);
	     i++) {
		at = header.e_phoff + i * sizeof(segment);
		if (notes.p_offset > header.e_phoff && at >= notes.p_offset)
			break;
		core->expected_size =
			sfu_max(core->expected_size, at + sizeof(segment));
		if (!read_at(core->fd, &segment, sizeof(segment), at))
			break;
		if (segment.p_filesz)
			core->expected_size =
				sfu_max(core->expected_size,
					segment.p_offset + segment.p_filesz);
		if (segment.p_type == PT_LOAD)
			vector_add(&core->segments, segment);
		else if (segment.p_type == PT_NOTE)
			notes = segment;
	}
	read_contents(core, &notes);
	return core->target.threads.count ||
	       fail(message,
		    core->size < core->expected_size ?
			    "truncated before the first thread's registers" :
			    "holds no thread's registers");
}

/*
 * Copies a pipe to a sparse temporary file, since the dump is read with seeks.
 */
static bool spool(struct core *core, struct error_message *message)
{
	const char *directory = getenv("TMPDIR") ?: "/var/tmp";
	static const u8 zeros[1 << 16];
	static u8 block[sizeof(zeros)];
	ssize_t count = -1;
	u64 size = 0;
	int copy;

	copy = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	while (copy >= 0 && (count = read(core->fd, block, sizeof(block))) > 0) {
		if (memcmp(block, zeros, count) ?
			    !write_all(copy, block, count) :
			    lseek(copy, count, SEEK_CUR) < 0)
			break;
		size += count;
	}
	if (count || ftruncate(copy, size))
		fail(message, "cannot keep a copy: %s; set TMPDIR",
		     strerror(errno));
	close(core->fd);
	core->fd = copy;
	return !*message->text;
}

bool core_open(struct core *core, const char *path, const char *root,
	       struct error_message *message)
{
	*core = (struct core){ .target = { .env.copy = copy_from_core,
					   .open = open_matching },
			       .root = root };
	*message->text = '\0';
	core->fd = strcmp(path, "-") ?
			   open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) :
			   dup(STDIN_FILENO);
	if (core->fd < 0)
		return fail_errno(message);
	if (lseek(core->fd, 0, SEEK_END) < 0 && errno == ESPIPE &&
	    !spool(core, message))
		return false;
	core->size = sfu_max(lseek(core->fd, 0, SEEK_END) + 1, 1) - 1;
	return read_segments(core, message);
}

void core_close(struct core *core)
{
	target_release(&core->target);
	free(core->segments.items);
	close(core->fd);
}
