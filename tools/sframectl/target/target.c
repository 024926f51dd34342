// SPDX-License-Identifier: GPL-2.0-only
/*
 * Walks a target's threads, and converts each file when a walk first needs it.
 */
#include <demangle.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "convert/archive.h"
#include "convert/runtime/describe.h"
#include "target.h"

#define MAX_VDSO_SIZE (256 << 10)
#define X86_SAVED_WORDS 27
#define X86_SAVED_PC 16
#define ARM64_SAVED_WORDS 34
#define ARM64_SAVED_PC 32

static struct object *object_of(struct target *target,
				const struct mapping *mapping)
{
	size_t i = target->objects.count;
	struct object *object;

	/* A file's mappings lie together, so the last object is the likeliest. */
	while (i--) {
		object = target->objects.items[i];
		if (object->first.inode == mapping->inode &&
		    !strcmp(object->name, mapping->name))
			return object;
	}
	object = allocate(sizeof(*object));
	object->name = format_text("%s", mapping->name);
	object->first = *mapping;
	object->first.name = NULL;
	vector_add(&target->objects, object);
	return object;
}

void target_add(void *context, const struct mapping *mapping)
{
	struct target *target = context;
	bool is_file = mapping->name[0] == '/' ||
		       !strcmp(mapping->name, TARGET_VDSO);
	const struct sfu_code code = {
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.bias = mapping->start - mapping->offset,
		.missing = is_file ? SFU_END_PENDING : SFU_END_NO_TABLE,
		.is_file = is_file,
		.owner = is_file ? object_of(target, mapping) : NULL,
	};

	if (mapping->is_code)
		vector_add(&target->ranges, code);
	target->env.ranges = target->ranges.items;
	target->env.nr_ranges = target->ranges.count;
}

void target_release(struct target *target)
{
	struct object **object;
	struct thread *thread;

	vector_for_each(object, &target->objects) {
		dwfl_end((*object)->symbols);
		if ((*object)->image)
			close_image((*object)->image);
		free((*object)->table);
		free((*object)->name);
		free(*object);
	}
	vector_for_each(thread, &target->threads)
		free(thread->frames);
	free(target->objects.items);
	free(target->ranges.items);
	free(target->threads.items);
	generated_release(&target->generated);
}

static int copy_vdso(struct target *target, struct object *vdso)
{
	u32 size = sfu_min(vdso->first.end - vdso->first.start, MAX_VDSO_SIZE);
	u8 *bytes = allocate(size);
	int fd = -1;

	if (sfu_env_copy(&target->env, vdso->first.start, bytes, size))
		fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0 || !write_all(fd, bytes, size))
		fail(&vdso->problem, "could not be read");
	free(bytes);
	return fd;
}

static void read_object(struct target *target, struct object *object)
{
	struct sfu_code *range;
	int fd;

	if (!object || object->is_read)
		return;
	object->is_read = true;
	fd = object->name[0] == '/' ?
		     target->open(target, object, &object->problem) :
		     copy_vdso(target, object);
	if (fd >= 0) {
		object->table = convert_archive_to_table(fd, object->name,
							 target->env.arch);
		object->image = image_open(fd, object->name, &object->problem);
	}
	if (fd >= 0 && !object->image)
		close(fd);
	if (object->image && object->image->arch != target->env.arch)
		fail(&object->problem, "%s", sfu_error_text(SFU_ERR_FOREIGN));
	else if (object->image && !object->table)
		object->table =
			convert_to_table(object->image, &object->problem);
	vector_for_each(range, &target->ranges) {
		if (range->owner == object) {
			range->table = object->table;
			range->missing = SFU_END_NO_TABLE;
		}
	}
}

bool target_code(struct target *target, u64 address, struct sfu_code *code)
{
	if (!sfu_env_code(&target->env, address, code))
		return false;
	read_object(target, code->owner);
	return sfu_env_code(&target->env, address, code);
}

/* Also notes it in @target. */
static bool is_runtime(struct target *target, struct object *object)
{
	struct description description = {}, *best = &target->runtime;
	struct error_message unused;
	int fd = target->open(target, object, &unused);
	struct image *image = fd < 0 ? NULL :
				       image_open(fd, object->name, &unused);

	if (image) {
		describe_runtime(image, &description);
		close_image(image);
	} else if (fd >= 0) {
		close(fd);
	}
	if (description.name &&
	    (!best->name || description.runtime.kind > best->runtime.kind)) {
		best->name = description.name;
		best->runtime = description.runtime;
		best->refusal = description.refusal;
	}
	if (!best->names.kind)
		best->names = description.names;
	return description.runtime.kind || description.names.kind;
}

static enum sfu_name_result add_name(struct sfu_env *env,
				     const struct sfu_name_source *source)
{
	return generated_add(&((struct target *)env)->generated, env, source);
}

void target_find_runtimes(struct target *target, bool names)
{
	struct sfu_code *range;
	struct object *object;

	vector_for_each(range, &target->ranges) {
		object = range->owner;
		if (object && object->name[0] == '/' && !object->is_read &&
		    is_runtime(target, object))
			read_object(target, object);
		if (!names || target->env.names || !range->table ||
		    !range->table->names.kind)
			continue;
		target->named = (struct sfu_named_runtime){ range->table->names,
							    range->bias };
		target->env.names = &target->named;
		target->env.add_name = add_name;
	}
}

char *demangled(const char *name)
{
	return cplus_demangle(name, DMGL_AUTO);
}

static Dwfl_Module *symbols_of(struct object *object, u64 address)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};

	if (!object->symbols) {
		/* A crash handler must not wait for the network. */
		unsetenv("DEBUGINFOD_URLS");
		object->symbols = dwfl_begin(&callbacks);
		dwfl_report_elf(object->symbols, object->name, object->name,
				dup(object->image->fd), 0, true);
		dwfl_report_end(object->symbols, NULL, NULL);
	}
	return dwfl_addrmodule(object->symbols, address);
}

/* Also turns *@address into the one that the file itself has for it. */
static Dwfl_Module *module_at(struct target *target, u64 *address)
{
	const struct sfu_segment *segment;
	struct object *object;
	struct sfu_code code;

	object = target_code(target, *address, &code) ? code.owner : NULL;
	if (!object || !object->image)
		return NULL;
	segment = sfu_segment_at_offset(object->image->layout.code,
					object->image->layout.nr_code,
					*address - code.bias);
	if (!segment)
		return NULL;
	*address += segment->address - segment->offset - code.bias;
	return symbols_of(object, *address);
}

const char *target_symbol(struct target *target, u64 address, u64 *offset)
{
	const struct generated_name *generated;
	u64 in_file = address;
	Dwfl_Module *module = module_at(target, &in_file);
	const char *name;
	GElf_Sym symbol;

	if (!module) {
		generated = generated_find(&target->generated, address);
		if (generated)
			*offset = address - generated->start;
		return generated ? generated->text : NULL;
	}
	name = dwfl_module_addrinfo(module, in_file, offset, &symbol, NULL,
				    NULL, NULL);
	return name && *name ? name : NULL;
}

bool target_has_cfi(struct target *target, u64 address)
{
	Dwfl_Module *module = module_at(target, &address);
	Dwarf_Frame *frame = NULL;
	Dwarf_CFI *cfi;
	Dwarf_Addr bias;

	cfi = dwfl_module_eh_cfi(module, &bias);
	if (!cfi || dwarf_cfi_addrframe(cfi, address - bias, &frame)) {
		cfi = dwfl_module_dwarf_cfi(module, &bias);
		if (!cfi || dwarf_cfi_addrframe(cfi, address - bias, &frame))
			return false;
	}
	free(frame);
	return true;
}

bool thread_set_registers(struct thread *thread, enum sfu_arch arch,
			  const u8 *saved, size_t size)
{
	static const u8 x86_order[16] = { 10, 12, 11, 5, 13, 14, 4, 19,
					  9,  8,  7,  6, 3,  2,	 1, 0 };
	bool x86 = arch == SFU_X86_64;
	u8 reg;

	if (size / 8 < (x86 ? X86_SAVED_WORDS : ARM64_SAVED_WORDS))
		return false;
	for (reg = 0; reg < sfu_nr_registers(arch); reg++)
		thread->registers[reg] =
			sfu_le64(saved + 8 * (x86 ? x86_order[reg] : reg));
	thread->pc = sfu_le64(saved + 8 * (x86 ? X86_SAVED_PC : ARM64_SAVED_PC));
	return true;
}

void thread_set_vector_length(struct thread *thread, const u8 *header)
{
	thread->vector_length = sfu_le16(header + 8);
}

void target_walk(struct target *target, struct thread *thread)
{
	static u64 frames[MAX_STACK_FRAMES];
	struct sfu_trace trace = { frames, ARRAY_SIZE(frames), U32_MAX };

	target->env.thread_id = thread->own_tid;
	target->env.vector_length = thread->vector_length;
	memcpy(target->env.registers, thread->registers,
	       sizeof(thread->registers));
	sfu_walk(&target->env, thread->pc, &trace);
	thread->frames =
		reallocate(thread->frames, trace.nr_frames, sizeof(u64));
	memcpy(thread->frames, frames, trace.nr_frames * sizeof(u64));
	thread->nr_frames = trace.nr_frames;
	thread->end = sfu_end_name(trace.end);
}

bool target_convert_missed(struct target *target)
{
	struct object *missed = target->env.missed;

	target->env.missed = NULL;
	read_object(target, missed);
	return missed;
}
