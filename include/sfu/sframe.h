/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The SFrame decoder. Its input is hostile and may change while it is read, so
 * each field is fetched once and checked before use. Any context, if the
 * source's read function allows it.
 */
#ifndef _SFU_SFRAME_H
#define _SFU_SFRAME_H

#include <sfu/error.h>
#include <sfu/rule.h>
#include <sfu/names.h>
#include <sfu/runtime.h>

#define SFU_MAX_SFRAME_SIZE (256u << 20)

/* @size bytes of input: at @data, or fetched with @read if @data is NULL. */
struct sfu_source {
	const u8 *data;
	u64 size;
	enum sfu_error (*read)(void *context, u64 offset, void *to, u32 size);
	void *context;
};

struct sfu_sframe {
	struct sfu_source source;
	u64 address;
	u64 index_offset, data_offset;
	u64 size; /* of the section; the source may be longer */
	u32 nr_functions, nr_rows, data_size;
	enum sfu_arch arch;
	u8 version, flags, entry_size;
	u8 aux_size;
	u8 extension; /* version of our extension, or 0 */
	/* Set after opening to keep known linker bugs uncorrected. */
	bool verbatim;
};

struct sfu_function {
	u64 start;
	u64 layout; /* each row's note picks its rule->saved out of this */
	u32 size;
	u32 nr_rows; /* without the row that V3 implies */
	u32 rows, notes; /* offsets in the data area */
	u8 start_width;
	u8 repeat; /* the rows recur with this period, unless it is 0 */
	u8 type;
	bool signal, key_b, has_notes;
};

struct sfu_row {
	u32 start;
	struct sfu_rule rule;
};

struct sfu_row_reader {
	const struct sfu_sframe *sframe;
	const struct sfu_function *function;
	u32 index, offset, last_start;
	enum sfu_error error;
};

/* Returns @size bytes of the source, in @buffer if they must be copied. */
static __always_inline const u8 *
sfu_source_fetch(const struct sfu_source *source, u64 offset, u32 size,
		 u8 *buffer, enum sfu_error *error)
{
	if (unlikely(offset > source->size || size > source->size - offset)) {
		*error = SFU_ERR_TRUNCATED;
		return NULL;
	}
	if (source->data)
		return source->data + offset;
	*error = source->read(source->context, offset, buffer, size);
	return *error ? NULL : buffer;
}

/* @address is where the section lies. Function addresses are relative to it. */
enum sfu_error sfu_sframe_open(struct sfu_sframe *sframe,
			       const struct sfu_source *source, u64 address);
enum sfu_error sfu_sframe_function(const struct sfu_sframe *sframe, u32 index,
				   struct sfu_function *function);

/* The kind of each is 0 unless the table has a descriptor that we know. */
void sfu_sframe_descriptors(const struct sfu_sframe *sframe,
			    struct sfu_runtime *runtime,
			    struct sfu_name_descriptor *names);

/* Finds SFU_RULE_NONE where no row applies. */
enum sfu_error sfu_sframe_find(const struct sfu_sframe *sframe, u64 address,
			       struct sfu_rule *rule);

static inline struct sfu_row_reader sfu_rows_of(
	const struct sfu_sframe *sframe, const struct sfu_function *function)
{
	return (struct sfu_row_reader){ .sframe = sframe,
					.function = function,
					.offset = function->rows };
}

/* Returns false after the last row, or with reader->error set. */
bool sfu_row_next(struct sfu_row_reader *reader, struct sfu_row *row);

#endif /* _SFU_SFRAME_H */
