// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Maintains a JIT region's directory, which holds one SFrame table for each
 * slice of the region (Documentation/abi.rst). A change first builds new tables
 * for all the slices that it touches, which can fail. Only then does it publish
 * them, which cannot.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <sfu/format.h>

#include "device.h"
#include "functions.h"
#include "oom.h"
#include "sframe/encoder.h"

#define MAX_SLICES 65536
/*
 * Replaced tables are freed in batches of this size, because each batch makes
 * concurrent lookups in the region start over.
 */
#define MAX_RETIRED_BYTES (1 << 20)

struct table {
	struct table *next; /* once retired */
	size_t size;
	u8 sframe[];
};

struct slice {
	VECTOR(struct function *) functions; /* all that overlap it */
	struct table *table, *staged;
};

struct sfu_jit {
	u64 start, size;
	u32 shift, nr_slices;
	u8 empty_table[SFRAME_HEADER_SIZE];
	struct sfu_jit_directory *directory;

	pthread_mutex_t lock; /* guards the rest, and writing the directory */
	struct table *retired;
	size_t retired_bytes;
	struct slice slices[];
};

struct change {
	struct sfu_jit *jit;
	struct functions functions;
	bool adding;
	struct encoder encoder;
};

static struct slice *slice_at(struct sfu_jit *jit, u64 address)
{
	return &jit->slices[(address - jit->start) >> jit->shift];
}

#define for_each_slice_of(slice, jit, function)                             \
	for (slice = slice_at(jit, (function)->row_list.start);             \
	     slice <= slice_at(jit, (function)->row_list.start +            \
					    (function)->row_list.size - 1); \
	     slice++)

static bool is_within(const struct sfu_jit *jit, u64 start, u64 size)
{
	return start - jit->start < jit->size &&
	       size <= jit->size - (start - jit->start);
}

static struct function *overlap(const struct slice *slice, u64 start, u64 size)
{
	struct function **other;

	vector_for_each(other, &slice->functions)
		if ((*other)->row_list.start < start + size &&
		    start < (*other)->row_list.start + (*other)->row_list.size)
			return *other;
	return NULL;
}

static int link_function(struct sfu_jit *jit, struct function *function)
{
	struct slice *slice;

	for_each_slice_of(slice, jit, function) {
		if (overlap(slice, function->row_list.start,
			    function->row_list.size))
			return EEXIST;
		vector_add(&slice->functions, function);
	}
	return 0;
}

static void unlink_function(struct sfu_jit *jit, const struct function *function)
{
	struct function **listed;
	struct slice *slice;

	for_each_slice_of(slice, jit, function)
		vector_for_each(listed, &slice->functions)
			if (*listed == function)
				*listed =
					slice->functions
						.items[--slice->functions.count];
}

static void stage(struct slice *slice, struct encoder *encoder)
{
	struct function **function;

	encoder->index.count = 0;
	encoder->nr_sealed = 0;
	encoder->data.count = 0;
	vector_for_each(function, &slice->functions)
		if (!(*function)->removing)
			encoder_add(encoder, &(*function)->row_list);
	encoder_seal(encoder);
	encoder_finish(encoder);
	slice->staged = allocate(sizeof(struct table) + encoder_size(encoder));
	slice->staged->size = encoder_size(encoder);
	encoder_store(encoder, slice->staged->sframe);
}

static int prepare(void *context)
{
	struct change *change = context;
	struct function **function;
	struct slice *slice;

	vector_for_each(function, &change->functions.all)
		if (change->adding && link_function(change->jit, *function))
			return EEXIST;
	vector_for_each(function, &change->functions.all)
		for_each_slice_of(slice, change->jit, *function)
			if (!slice->staged)
				stage(slice, &change->encoder);
	return 0;
}

static void free_retired(struct sfu_jit *jit)
{
	struct table *table;

	__atomic_fetch_add(&jit->directory->epoch, 1, __ATOMIC_SEQ_CST);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	while ((table = jit->retired)) {
		jit->retired = table->next;
		free(table);
	}
	jit->retired_bytes = 0;
}

static void publish(struct sfu_jit *jit, struct slice *slice)
{
	struct table *old = slice->table;

	slice->table = slice->staged;
	__atomic_store_n(&jit->directory->slices[slice - jit->slices],
			 slice->table ? (uintptr_t)slice->table->sframe : 0,
			 __ATOMIC_RELEASE);
	if (!old)
		return;
	old->next = jit->retired;
	jit->retired = old;
	jit->retired_bytes += sizeof(*old) + old->size;
}

static void commit_or_discard(struct sfu_jit *jit, struct function *function,
			      bool done)
{
	struct slice *slice;

	for_each_slice_of(slice, jit, function) {
		if (!done)
			free(slice->staged);
		else if (slice->staged)
			publish(jit, slice);
		slice->staged = NULL;
	}
}

/*
 * Adds or removes @functions, all or none, and takes ownership of them. Those
 * to be removed must be marked as such.
 */
static int apply(struct sfu_jit *jit, struct functions *functions, bool adding)
{
	struct change change = { jit,
				 *functions,
				 adding,
				 { .arch = SFU_HOST_ARCH, .strict = true } };
	int error = catch_oom(prepare, &change);
	struct function **function;

	vector_for_each(function, &functions->all) {
		commit_or_discard(jit, *function, !error);
		(*function)->removing = false;
		if (adding ? error : !error) {
			unlink_function(jit, *function);
			function_free(*function);
		}
	}
	functions->all.count = 0;
	if (jit->retired_bytes > MAX_RETIRED_BYTES)
		free_retired(jit);
	encoder_release(&change.encoder);
	return error;
}

static int add(struct sfu_jit *jit, struct functions *functions)
{
	struct function **function;
	int error;

	vector_for_each(function, &functions->all)
		if (!is_within(jit, (*function)->row_list.start,
			       (*function)->row_list.size))
			return ERANGE;
	pthread_mutex_lock(&jit->lock);
	error = apply(jit, functions, true);
	pthread_mutex_unlock(&jit->lock);
	return error;
}

static struct function *find(struct sfu_jit *jit, u64 start)
{
	struct function *found =
		is_within(jit, start, 1) ?
			overlap(slice_at(jit, start), start, 1) :
			NULL;

	return found && found->row_list.start == start ? found : NULL;
}

/* Removes the functions that start where those of @named do. */
static int remove_matching(struct sfu_jit *jit, struct functions *named)
{
	struct function **function, *known;
	size_t count = 0;
	int error = 0;

	pthread_mutex_lock(&jit->lock);
	vector_for_each(function, &named->all)
		if (!find(jit, (*function)->row_list.start))
			error = ENOENT;
	if (!error) {
		vector_for_each(function, &named->all) {
			known = find(jit, (*function)->row_list.start);
			function_free(*function);
			if (!known->removing)
				named->all.items[count++] = known;
			known->removing = true;
		}
		named->all.count = count;
		error = apply(jit, named, false);
	}
	pthread_mutex_unlock(&jit->lock);
	return error;
}

static int finish(struct functions *functions, int error)
{
	functions_release(functions);
	return fail_with(error);
}

int sfu_jit_add(struct sfu_jit *jit, const void *code, size_t size,
		const struct sfu_jit_row *rows, size_t nr_rows)
{
	struct functions list = { { NULL } };
	int error = functions_from_rows(&list, code, size, rows, nr_rows);

	return finish(&list, error ?: add(jit, &list));
}

int sfu_jit_remove(struct sfu_jit *jit, const void *code)
{
	const struct sfu_jit_row any = { .offset = 0 };
	struct functions list = { { NULL } };
	int error = functions_from_rows(&list, code, 1, &any, 1);

	return finish(&list, error ?: remove_matching(jit, &list));
}

int sfu_jit_add_eh_frame(struct sfu_jit *jit, const void *eh_frame)
{
	struct functions list = { { NULL } };
	int error = functions_from_eh_frame(&list, eh_frame);

	return finish(&list, error ?: add(jit, &list));
}

int sfu_jit_remove_eh_frame(struct sfu_jit *jit, const void *eh_frame)
{
	struct functions list = { { NULL } };
	int error = functions_from_eh_frame(&list, eh_frame);

	return finish(&list, error ?: remove_matching(jit, &list));
}

/* Version 2, since version 3 has no flag for frame pointers. */
static void make_empty_table(u8 *header, unsigned int flags)
{
	header[0] = SFRAME_MAGIC & 0xff;
	header[1] = SFRAME_MAGIC >> 8;
	header[SFRAME_AT_VERSION] = 2;
	header[SFRAME_AT_FLAGS] = flags ? SFRAME_FRAME_POINTER : 0;
	header[SFRAME_AT_ABI] = SFU_HOST_ARCH;
	header[SFRAME_AT_FIXED_RA] = -sfu_call_push(SFU_HOST_ARCH);
}

static size_t directory_size(const struct sfu_jit *jit)
{
	return sizeof(*jit->directory) + jit->nr_slices * sizeof(u64);
}

static int register_region(struct sfu_jit *jit)
{
	/* Populated, because a sample cannot fault it in. */
	void *directory =
		mmap(NULL, directory_size(jit), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	const struct sfu_jit_range range = {
		.start = jit->start,
		.size = jit->size,
		.sframe = (uintptr_t)jit->empty_table,
		.sframe_size = sizeof(jit->empty_table),
		.directory = (uintptr_t)directory,
		.slice_shift = jit->shift,
	};

	if (directory == MAP_FAILED)
		return -1;
	jit->directory = directory;
	if (!device_register(&range))
		return 0;
	munmap(directory, directory_size(jit));
	return -1;
}

struct sfu_jit *sfu_jit_create(const void *region, size_t size,
			       unsigned int flags)
{
	u32 shift = SFU_MIN_SLICE_SHIFT, nr_slices;
	struct sfu_jit *jit;

	if (fail_with(!size || flags & ~SFU_JIT_FRAME_POINTERS ? EINVAL : 0))
		return NULL;
	while ((size - 1) >> shift >= MAX_SLICES)
		shift++;
	nr_slices = ((size - 1) >> shift) + 1;
	jit = calloc(1, sizeof(*jit) + nr_slices * sizeof(struct slice));
	if (!jit)
		return NULL;
	*jit = (struct sfu_jit){ (uintptr_t)region, size, shift, nr_slices,
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	make_empty_table(jit->empty_table, flags);
	if (!register_region(jit))
		return jit;
	free(jit);
	return NULL;
}

struct sfu_jit *sfu_jit_create_from_eh_frame(const void *eh_frame)
{
	struct functions list = { { NULL } };
	int error = functions_from_eh_frame(&list, eh_frame);
	u64 start = U64_MAX, end = 0;
	struct function **function;
	struct sfu_jit *jit = NULL;

	vector_for_each(function, &list.all) {
		start = sfu_min(start, (*function)->row_list.start);
		end = sfu_max(end, (*function)->row_list.start +
					   (*function)->row_list.size);
	}
	if (!error) {
		jit = sfu_jit_create((void *)start, end ? end - start : 0, 0);
		error = jit ? add(jit, &list) : errno;
	}
	if (error)
		sfu_jit_destroy(jit);
	return finish(&list, error) ? NULL : jit;
}

void sfu_jit_destroy(struct sfu_jit *jit)
{
	struct function **function;
	struct slice *slice;

	if (!jit)
		return;
	sfu_jit_unregister((void *)jit->start);
	for (slice = jit->slices; slice < jit->slices + jit->nr_slices;
	     slice++) {
		if (slice->table)
			publish(jit, slice);
		/* A function is freed by the last slice that lists it. */
		vector_for_each(function, &slice->functions)
			if (slice ==
			    slice_at(jit, (*function)->row_list.start +
						  (*function)->row_list.size -
						  1))
				function_free(*function);
		free(slice->functions.items);
	}
	free_retired(jit);
	munmap(jit->directory, directory_size(jit));
	free(jit);
}
