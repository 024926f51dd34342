// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Encodes row lists as SFrame V3, each function in the smallest form that fits.
 */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include <sfu/format.h>

#include "encoder.h"

#define MAX_ROW_SIZE (4 + 1 + 4 * SFRAME_MAX_WORDS)
#define MAX_NOTE_SIZE 2
#define ENTRIES_PER_WRITE 1024
/*
 * The data offset of a function that strict mode leaves out. Its entry stays
 * until encoder_finish(), so that less trusted sources do not fill the gap.
 */
#define LEFT_OUT U32_MAX

struct words {
	u32 values[SFRAME_MAX_WORDS];
	u32 count;
	u32 bits; /* the OR of all values, to choose their width */
};

static __always_inline u8 *put(u8 *to, u64 value, u32 size)
{
	while (size--) {
		*to++ = value;
		value >>= 8;
	}
	return to;
}

/*
 * Always stores four bytes, to avoid a branch, so @to must have room for them.
 */
static __always_inline u8 *put_coded(u8 *to, u32 value, u32 width)
{
	value = htole32(value);
	memcpy(to, &value, sizeof(value));
	return to + (1 << width);
}

/* 0, 1 or 2, for a field of 1, 2 or 4 bytes. */
static __always_inline u32 width_code(u32 value)
{
	return (value > 0xff) + (value > 0xffff);
}

static __always_inline void add_unsigned(struct words *words, u32 value)
{
	words->values[words->count++] = value;
	words->bits |= value;
}

static __always_inline void add_signed(struct words *words, s32 value)
{
	words->values[words->count++] = value;
	words->bits |= (u32)(value < 0 ? ~value : value) << 1;
}

static __always_inline bool has_default_ra(enum sfu_arch arch,
					   const struct sfu_rule *rule)
{
	if (arch == SFU_ARM64)
		return rule->ra.base == SFU_BASE_SAME;
	return sfu_is_saved(&rule->ra) && rule->ra.offset == -8;
}

static __always_inline u8 type_needed(enum sfu_arch arch,
				      const struct sfu_rule *rule)
{
	bool ra_slot = sfu_is_saved(&rule->ra) &&
		       (arch == SFU_ARM64 ? rule->ra.offset != 0 :
					    rule->ra.offset == -8);

	if (rule->kind != SFU_RULE_FRAME)
		return SFRAME_TYPE_DEFAULT;
	if (sfu_rule_is_extended(rule))
		return SFU_EXT_TYPE;
	if (!sfu_is_register(&rule->cfa, sfu_sp_register(arch)) &&
	    !sfu_is_register(&rule->cfa, sfu_fp_register(arch)))
		return SFRAME_TYPE_FLEX;
	if (rule->fp.base == SFU_BASE_SAME ?
		    ra_slot || has_default_ra(arch, rule) :
		    ra_slot && sfu_is_saved(&rule->fp))
		return SFRAME_TYPE_DEFAULT;
	return SFRAME_TYPE_FLEX;
}

static void add_location(struct words *words,
			 const struct sfu_location *location)
{
	u32 control = location->deref ? SFRAME_FLEX_DEREF : 0;

	if (location->base == SFU_BASE_REGISTER)
		control |= SFRAME_FLEX_REGISTER |
			   location->reg << SFRAME_FLEX_REGISTER_SHIFT;
	add_unsigned(words, control);
	add_signed(words, location->offset);
}

static u32 options_of(const struct sfu_rule *rule)
{
	u32 options = rule->cfa_index << SFU_EXT_INDEX_SHIFT;

	if (rule->flags & SFU_RULE_CLONE)
		options |= SFU_EXT_CLONE;
	if (rule->fp.base == SFU_BASE_LOST)
		options |= SFU_EXT_FP_LOST;
	if (rule->flags & SFU_RULE_INDEXED)
		options |= SFU_EXT_INDEXED;
	if (options & SFU_EXT_INDEXED &&
	    rule->cfa_scale != SFU_EXT_DEFAULT_SCALE)
		options |= SFU_EXT_SCALE;
	if (rule->flags & SFU_RULE_DEPTH)
		options |= SFU_EXT_DEPTH;
	if (rule->pointer.loads)
		options |= SFU_EXT_POINTER;
	if (rule->link.base != SFU_BASE_SAME)
		options |= SFU_EXT_LINK;
	if (rule->flags & SFU_RULE_DETACHES)
		options |= SFU_EXT_DETACHES;
	return options;
}

static void add_extended_words(const struct sfu_rule *rule, struct words *words)
{
	const struct sfu_pointer *pointer = &rule->pointer;
	u32 i, options = options_of(rule);

	add_unsigned(words, options);
	add_signed(words, rule->cfa_addend);
	if (options & SFU_EXT_SCALE)
		add_signed(words, rule->cfa_scale);
	if (options & SFU_EXT_DEPTH)
		add_signed(words, rule->depth_at);
	if (options & SFU_EXT_POINTER)
		add_unsigned(words,
			     pointer->reg | pointer->loads
						    << SFU_EXT_LOADS_SHIFT);
	for (i = 0; i < pointer->loads; i++)
		add_signed(words, pointer->offsets[i]);
	if (options & SFU_EXT_LINK)
		add_location(words, &rule->link);
}

static void add_flex_words(enum sfu_arch arch, const struct sfu_rule *rule,
			   u8 type, struct words *words)
{
	bool has_fp = rule->fp.base != SFU_BASE_SAME &&
		      rule->fp.base != SFU_BASE_LOST;

	if (type == SFU_EXT_TYPE)
		add_extended_words(rule, words);
	add_location(words, &rule->cfa);
	if (!has_default_ra(arch, rule))
		add_location(words, &rule->ra);
	else if (has_fp)
		add_unsigned(words, 0);
	if (has_fp)
		add_location(words, &rule->fp);
}

static __always_inline u8 *put_rule(u8 *to, enum sfu_arch arch,
				    const struct sfu_rule *rule, u8 type)
{
	u8 info = rule->flags & SFU_RULE_SIGNED_RA ? SFRAME_ROW_SIGNED_RA : 0;
	struct words words;
	u32 i, width;

	words.count = 0;
	words.bits = 0;
	if (rule->kind != SFU_RULE_FRAME)
		return put(to, 0, 1);
	if (likely(type == SFRAME_TYPE_DEFAULT)) {
		if (rule->cfa.reg == sfu_sp_register(arch))
			info |= SFRAME_ROW_SP_BASED;
		add_signed(&words, rule->cfa.offset);
		if (!has_default_ra(arch, rule))
			add_signed(&words, rule->ra.offset);
		if (rule->fp.base != SFU_BASE_SAME)
			add_signed(&words, rule->fp.offset);
	} else {
		add_flex_words(arch, rule, type, &words);
	}
	width = width_code(words.bits);
	*to++ = info | words.count << SFRAME_ROW_COUNT_SHIFT |
		width << SFRAME_ROW_WIDTH_SHIFT;
	for (i = 0; i < words.count; i++)
		to = put_coded(to, words.values[i], width);
	return to;
}

/* Sets the top bit of each part of @saved that is not zero, and no other. */
static __always_inline u64 parts_in_use(u64 saved)
{
	const u64 tops = 0x8421084210842000ull;

	return (((saved & ~tops) + ~tops) | saved) & tops;
}

/* The product moves bits 0, 5, 10 and 15 next to each other. */
static __always_inline u32 gather_four(u64 bits)
{
	return (bits & 0x8421) * 0x1111 >> 12 & 0xf;
}

/* Which parts of @saved are not zero, as sfu_saved_bits() takes them. */
static __always_inline u32 note_of(u64 saved)
{
	u64 parts = parts_in_use(saved) >> (SFU_SAVED_BASE_BITS - 1);

	return gather_four(parts) | gather_four(parts >> 20) << 4 |
	       gather_four(parts >> 40) << 8;
}

/* A descriptor has one layout, so each register can have only one place. */
static __always_inline bool fits_layout(u64 layout, u64 saved)
{
	return !saved || !(parts_in_use(layout) & parts_in_use(saved) &
			   parts_in_use(layout ^ saved));
}

static u8 *put_notes(u8 *to, enum sfu_arch arch, u64 layout,
		     const struct sfu_row *rows, size_t count)
{
	u32 width = SFU_EXT_NOTE_SIZE(arch) - 1;
	size_t i;

	put(to, layout, sizeof(layout));
	to += SFU_EXT_LAYOUT_SIZE(arch);
	for (i = 0; i < count; i++)
		to = put_coded(to, note_of(rows[i].rule.saved), width);
	return to;
}

static bool differs_beyond_saved(const struct sfu_row *row)
{
	struct sfu_rule rule = row->rule;

	rule.saved = row[-1].rule.saved;
	return !sfu_rule_equal(&rule, &row[-1].rule);
}

static bool is_taken(const struct encoder *encoder, u64 start, u32 size)
{
	const struct encoder_entry *entry = encoder_search(encoder, start);

	return entry && entry->start < start + size;
}

/* Adds one descriptor. @rows must have no hole, and number at most U16_MAX. */
static void add_piece(struct encoder *encoder, const struct row_list *list,
		      const struct sfu_row *rows, size_t count, u32 end)
{
	struct encoder_entry entry = { list->start + rows->start,
				       end - rows->start, 0 };
	u32 width = width_code(
		sfu_max(entry.size - 1, rows[count - 1].start - rows->start));
	bool sigreturn = rows->rule.kind == SFU_RULE_SIGRETURN;
	u8 type = SFRAME_TYPE_DEFAULT, *attributes, *to;
	u64 layout = 0;
	size_t i, written = 0;

	for (i = 0; i < count; i++) {
		type = sfu_max(type, type_needed(encoder->arch, &rows[i].rule));
		layout |= encoder->strict ? 0 : rows[i].rule.saved;
	}
	if (is_taken(encoder, entry.start, entry.size) ||
	    encoder->data.count > SFU_MAX_SFRAME_SIZE)
		return;
	if (encoder->strict && type == SFU_EXT_TYPE) {
		entry.data = LEFT_OUT;
		vector_add(&encoder->index, entry);
		return;
	}

	vector_reserve(&encoder->data,
		       sizeof(layout) + SFRAME_V3_ATTRIBUTES_SIZE +
			       count * (MAX_ROW_SIZE + MAX_NOTE_SIZE));
	attributes = encoder->data.items + encoder->data.count;
	if (layout)
		attributes = put_notes(attributes, encoder->arch, layout, rows,
				       count);
	to = attributes + SFRAME_V3_ATTRIBUTES_SIZE;
	for (i = 0; i < count && !sigreturn; i++) {
		if (encoder->strict && i && !differs_beyond_saved(&rows[i]))
			continue;
		to = put_coded(to, rows[i].start - rows->start, width);
		to = put_rule(to, encoder->arch, &rows[i].rule, type);
		written++;
	}
	put(attributes, written, 2);
	attributes[2] = width | (list->repeat ? SFRAME_INFO_REPEATS : 0) |
			(list->key_b ? SFRAME_INFO_KEY_B : 0) |
			(list->signal || sigreturn ? SFRAME_INFO_SIGNAL : 0);
	attributes[3] = type | (layout ? SFU_EXT_INFO2_NOTES : 0);
	attributes[4] = list->repeat;

	entry.data = attributes - encoder->data.items;
	encoder->data.count = to - encoder->data.items;
	vector_add(&encoder->index, entry);
}

static bool stands_alone(const struct sfu_row *row)
{
	return row->rule.kind == SFU_RULE_NONE ||
	       row->rule.kind == SFU_RULE_SIGRETURN;
}

void encoder_add(struct encoder *encoder, const struct row_list *list)
{
	const struct sfu_row *rows = list->rows.items;
	size_t first, last, count = list->rows.count;

	for (first = 0; first < count; first = last + 1) {
		u64 layout = rows[first].rule.saved;

		last = first;
		while (!stands_alone(&rows[first]) && last + 1 < count &&
		       !stands_alone(&rows[last + 1]) &&
		       last + 1 - first < U16_MAX &&
		       (encoder->strict ||
			fits_layout(layout, rows[last + 1].rule.saved)))
			layout |= rows[++last].rule.saved;
		/* Repeating rows cannot be split over several descriptors. */
		if (list->repeat && (rows->start || last + 1 < count))
			return;
		if (rows[first].rule.kind != SFU_RULE_NONE)
			add_piece(encoder, list, rows + first, last + 1 - first,
				  row_list_row_end(list, last));
	}
}

/* Merges two adjacent sorted runs, of @old and of @count entries. */
static void merge(struct encoder_entry *items, size_t old, size_t count)
{
	struct encoder_entry *added =
		memcpy(reallocate(NULL, count, sizeof(*added)), items + old,
		       count * sizeof(*added));

	while (count) {
		if (old && items[old - 1].start > added[count - 1].start) {
			items[old + count - 1] = items[old - 1];
			old--;
		} else {
			items[old + count - 1] = added[count - 1];
			count--;
		}
	}
	free(added);
}

/* Stable, and quicker than qsort() on entries that are nearly in order. */
static void sort(struct encoder_entry *items, size_t count)
{
	size_t half = count / 2;

	if (!half)
		return;
	sort(items, half);
	sort(items + half, count - half);
	if (items[half - 1].start > items[half].start)
		merge(items, half, count - half);
}

size_t encoder_seal(struct encoder *encoder)
{
	size_t i, kept = 1, count = encoder->index.count - encoder->nr_sealed;
	struct encoder_entry *added;

	if (!count)
		return 0;
	added = encoder->index.items + encoder->nr_sealed;
	sort(added, count);
	for (i = 1; i < count; i++)
		if (added[i].start - added[kept - 1].start >=
		    added[kept - 1].size)
			added[kept++] = added[i];
	if (encoder->nr_sealed)
		merge(encoder->index.items, encoder->nr_sealed, kept);
	encoder->nr_sealed += kept;
	encoder->index.count = encoder->nr_sealed;
	return kept;
}

void encoder_finish(struct encoder *encoder)
{
	const struct encoder_entry *entry;
	size_t kept = 0;

	vector_for_each(entry, &encoder->index)
		if (entry->data != LEFT_OUT)
			encoder->index.items[kept++] = *entry;
	encoder->nr_left_out = encoder->index.count - kept;
	encoder->index.count = kept;
	encoder->nr_sealed = kept;
}

const struct encoder_entry *encoder_search(const struct encoder *encoder,
					   u64 address)
{
	size_t low = 0, high = encoder->nr_sealed;

	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct encoder_entry *entry =
			&encoder->index.items[middle];

		if (entry->start + entry->size <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < encoder->nr_sealed ? &encoder->index.items[low] : NULL;
}

u64 encoder_covered(const struct encoder *encoder)
{
	const struct encoder_entry *entry;
	u64 covered = 0;

	vector_for_each(entry, &encoder->index)
		covered += entry->size;
	return covered;
}

u64 encoder_rows(const struct encoder *encoder)
{
	const struct encoder_entry *entry;
	u64 rows = 0;

	vector_for_each(entry, &encoder->index)
		rows += sfu_le16(encoder->data.items + entry->data);
	return rows;
}

/* The name descriptor follows the runtime descriptor, even an empty one. */
static bool has_runtime(const struct encoder *encoder)
{
	return encoder->runtime.kind || encoder->names.kind;
}

static u32 header_size(const struct encoder *encoder)
{
	if (encoder->strict)
		return SFRAME_HEADER_SIZE;
	return SFRAME_HEADER_SIZE + SFU_EXT_HEADER_SIZE +
	       (has_runtime(encoder) ? sizeof(encoder->runtime) : 0) +
	       (encoder->names.kind ? sizeof(encoder->names) : 0);
}

u64 encoder_size(const struct encoder *encoder)
{
	return header_size(encoder) +
	       encoder->index.count * SFRAME_V3_ENTRY_SIZE +
	       encoder->data.count;
}

static void put_header(const struct encoder *encoder, u8 *header)
{
	memset(header, 0, SFRAME_HEADER_SIZE);
	put(header, SFRAME_MAGIC, 2);
	header[SFRAME_AT_VERSION] = 3;
	header[SFRAME_AT_FLAGS] = SFRAME_SORTED | SFRAME_FIELD_RELATIVE;
	header[SFRAME_AT_ABI] = encoder->arch;
	header[SFRAME_AT_FIXED_RA] = -sfu_call_push(encoder->arch);
	header[SFRAME_AT_AUX_SIZE] = header_size(encoder) - SFRAME_HEADER_SIZE;
	put(header + SFRAME_AT_NR_FUNCTIONS, encoder->index.count, 4);
	put(header + SFRAME_AT_NR_ROWS, encoder_rows(encoder), 4);
	put(header + SFRAME_AT_DATA_SIZE, encoder->data.count, 4);
	put(header + SFRAME_AT_DATA_OFFSET,
	    encoder->index.count * SFRAME_V3_ENTRY_SIZE, 4);
	if (encoder->strict)
		return;
	header = put(header + SFRAME_HEADER_SIZE,
		     SFU_EXT_MAGIC | SFU_EXT_VERSION << 24,
		     SFU_EXT_HEADER_SIZE);
	if (has_runtime(encoder))
		memcpy(header, &encoder->runtime, sizeof(encoder->runtime));
	if (encoder->names.kind)
		memcpy(header + sizeof(encoder->runtime), &encoder->names,
		       sizeof(encoder->names));
}

static u8 *put_entries(const struct encoder *encoder, size_t first,
		       size_t count, u8 *to)
{
	for (; count--; first++) {
		const struct encoder_entry *entry = &encoder->index.items[first];
		u64 field = header_size(encoder) + first * SFRAME_V3_ENTRY_SIZE;

		to = put(to, entry->start - field, 8);
		to = put(to, entry->size, 4);
		to = put(to, entry->data, 4);
	}
	return to;
}

bool encoder_write(const struct encoder *encoder,
		   bool (*write)(void *context, const void *from, size_t size),
		   void *context)
{
	u8 buffer[ENTRIES_PER_WRITE * SFRAME_V3_ENTRY_SIZE];
	size_t done, count;

	put_header(encoder, buffer);
	if (!write(context, buffer, header_size(encoder)))
		return false;
	for (done = 0; done < encoder->index.count; done += count) {
		count = sfu_min(encoder->index.count - done, ENTRIES_PER_WRITE);
		put_entries(encoder, done, count, buffer);
		if (!write(context, buffer, count * SFRAME_V3_ENTRY_SIZE))
			return false;
	}
	return write(context, encoder->data.items, encoder->data.count);
}

void encoder_store(const struct encoder *encoder, u8 *to)
{
	put_header(encoder, to);
	to = put_entries(encoder, 0, encoder->index.count,
			 to + header_size(encoder));
	if (encoder->data.count)
		memcpy(to, encoder->data.items, encoder->data.count);
}

struct blob encoder_blob(const struct encoder *encoder)
{
	struct blob blob = { .size = encoder_size(encoder) };

	blob.data = reallocate(NULL, blob.size, 1);
	encoder_store(encoder, blob.data);
	return blob;
}

void encoder_release(struct encoder *encoder)
{
	free(encoder->index.items);
	free(encoder->data.items);
}
