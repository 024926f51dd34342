// SPDX-License-Identifier: GPL-2.0-only
/* Builds the flat table from SFrame. */
#include <sfu/table.h>

#define BLOCK_SIZE_BYTES (1u << SFU_BLOCK_SHIFT)
#define GROUP_BLOCKS (1u << SFU_GROUP_SHIFT)
#define FUNCTIONS_PER_PAUSE 256
/* Few files have more rules. Room for all that are allowed takes long to clear. */
#define FIRST_MAX_RULES 4096

struct builder {
	const struct sfu_sframe *sframe;
	const struct sfu_allocator *allocator;
	const struct sfu_segment *code;
	u32 nr_code;

	/* Set by scan_functions(). */
	u64 base, end;
	u64 max_rows, max_compact;
	u32 *first_function; /* of each segment, or U32_MAX */

	u32 *positions; /* of each row, from base */
	u16 *row_rules;
	u32 nr_rows;

	struct sfu_compact_rule *compact_rules;
	u64 *saved;
	struct sfu_rule *full_rules;
	u32 nr_compact, nr_full;
	u16 *hash; /* of indexes into compact_rules; 0 is a free bucket */
	u32 hash_mask;
	u64 seed;

	enum sfu_error no_memory; /* why, if the last allocation failed */
};

static void pause_sometimes(const struct builder *b, u32 function)
{
	if (b->allocator->pause && !(function % FUNCTIONS_PER_PAUSE))
		b->allocator->pause();
}

static u64 rows_needed(const struct sfu_function *function)
{
	u64 periods = function->repeat ? function->size / function->repeat : 0;

	/* One row may be implied, and one ends the function. */
	return (periods + 1) * ((u64)function->nr_rows + 2);
}

static enum sfu_error measure_function(struct builder *b, u32 index,
				       const struct sfu_function *function)
{
	const struct sfu_segment *segment;
	u64 offset;

	segment = sfu_segment_at_address(b->code, b->nr_code, function->start);
	if (!segment)
		return SFU_ERR_OUTSIDE;
	offset = function->start - segment->address;
	if (function->size > segment->size - offset)
		return SFU_ERR_OUTSIDE;
	offset += segment->offset;
	b->base = sfu_min(b->base, offset);
	b->end = sfu_max(b->end, offset + function->size);
	if (b->first_function[segment - b->code] == U32_MAX)
		b->first_function[segment - b->code] = index;
	b->max_rows += rows_needed(function);
	return b->max_rows > SFU_MAX_TABLE_ROWS ? SFU_ERR_TOO_LARGE : SFU_OK;
}

/* Checks the function index, and works out how much memory the rows need. */
static enum sfu_error scan_functions(struct builder *b)
{
	struct sfu_function function, last = { 0 };
	u64 stored_rows = 0, last_start = 0;
	enum sfu_error error;
	u32 i;

	for (i = 0; i < b->sframe->nr_functions; i++) {
		pause_sometimes(b, i);
		error = sfu_sframe_function(b->sframe, i, &function);
		if (error)
			return error;
		stored_rows += function.nr_rows;
		if (stored_rows > b->sframe->nr_rows)
			return SFU_ERR_ROW_COUNT;
		if (function.start < last_start)
			return SFU_ERR_UNSORTED;
		last_start = function.start;
		if (!function.size)
			continue;
		/*
		 * Identical code folding gives several functions the same
		 * bounds.
		 */
		if (function.start - last.start < last.size &&
		    (function.start != last.start || function.size != last.size))
			return SFU_ERR_OVERLAP;
		last = function;
		error = measure_function(b, i, &function);
		if (error)
			return error;
	}
	if (!last.size)
		return SFU_ERR_EMPTY;
	b->base &= ~(u64)(BLOCK_SIZE_BYTES - 1);
	b->max_compact = sfu_min(stored_rows + 3, SFU_MAX_TABLE_RULES);
	return b->end - b->base > SFU_MAX_TABLE_SPAN ? SFU_ERR_TOO_LARGE :
						       SFU_OK;
}

static bool to_compact_offset(const struct sfu_location *location, s16 *offset)
{
	*offset = location->offset;
	return location->base == SFU_BASE_SAME ||
	       (sfu_is_saved(location) && *offset &&
		*offset == location->offset);
}

static struct sfu_compact_rule to_compact(enum sfu_arch arch,
					  const struct sfu_rule *rule)
{
	const struct sfu_compact_rule full = { .kind = SFU_COMPACT_FULL };
	struct sfu_compact_rule compact = { .cfa = rule->cfa.offset };

	if (rule->kind == SFU_RULE_OUTERMOST)
		return (struct sfu_compact_rule){
			.kind = SFU_COMPACT_OUTERMOST
		};
	if (rule->kind != SFU_RULE_FRAME || rule->flags ||
	    sfu_rule_is_extended(rule) || compact.cfa != rule->cfa.offset ||
	    !to_compact_offset(&rule->ra, &compact.ra) ||
	    !to_compact_offset(&rule->fp, &compact.fp) ||
	    (arch == SFU_X86_64 && compact.ra != -8))
		return full;

	if (sfu_is_register(&rule->cfa, sfu_fp_register(arch)) && compact.ra)
		compact.kind = SFU_COMPACT_FP;
	else if (!sfu_is_register(&rule->cfa, sfu_sp_register(arch)))
		return full;
	else if (!compact.ra)
		compact.kind = SFU_COMPACT_LEAF;
	else if (compact.cfa)
		compact.kind = SFU_COMPACT_SP;
	else
		return full;
	return compact;
}

static void from_compact(enum sfu_arch arch,
			 const struct sfu_compact_rule *compact, u64 saved,
			 struct sfu_rule *rule)
{
	u8 base = compact->kind == SFU_COMPACT_FP ? sfu_fp_register(arch) :
						    sfu_sp_register(arch);

	*rule = (struct sfu_rule){ .kind = SFU_RULE_FRAME, .saved = saved };
	rule->cfa = sfu_in_register(base, compact->cfa);
	if (compact->ra)
		rule->ra = sfu_saved_at(compact->ra);
	if (compact->fp)
		rule->fp = sfu_saved_at(compact->fp);
}

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
	return hash ^ hash >> 32;
}

static u32 hash_words(u64 seed, const void *data, u32 size)
{
	const u8 *word;

	for (word = data; size; size -= 8, word += 8)
		seed = mix(seed, sfu_le64(word));
	return seed;
}

static bool same_rule(const struct builder *b, u16 index,
		      const struct sfu_compact_rule *compact,
		      const struct sfu_rule *rule)
{
	const struct sfu_compact_rule *known = &b->compact_rules[index];

	if (compact->kind != SFU_COMPACT_FULL)
		return b->saved[index] == rule->saved &&
		       !__builtin_memcmp(known, compact, sizeof(*compact));
	return known->kind == SFU_COMPACT_FULL &&
	       sfu_rule_equal(&b->full_rules[known->cfa], rule);
}

/*
 * Returns the index of @rule's compact rule, adding it if it is new. Returns 0
 * if there are too many.
 */
static u16 intern_rule(struct builder *b, struct sfu_rule *rule)
{
	struct sfu_compact_rule compact;
	u32 bucket;

	/* The walker strips every return address, signed or not. */
	rule->flags &= ~SFU_RULE_SIGNED_RA;
	compact = to_compact(b->sframe->arch, rule);
	bucket = compact.kind == SFU_COMPACT_FULL ?
			 hash_words(b->seed, rule, sizeof(*rule)) :
			 hash_words(mix(b->seed, rule->saved), &compact,
				    sizeof(compact));
	for (; b->hash[bucket & b->hash_mask]; bucket++)
		if (same_rule(b, b->hash[bucket & b->hash_mask], &compact, rule))
			return b->hash[bucket & b->hash_mask];

	if (b->nr_compact == b->max_compact)
		return 0;
	if (compact.kind == SFU_COMPACT_FULL) {
		compact.cfa = b->nr_full;
		b->full_rules[b->nr_full++] = *rule;
	}
	b->compact_rules[b->nr_compact] = compact;
	b->saved[b->nr_compact] = rule->saved;
	b->hash[bucket & b->hash_mask] = b->nr_compact;
	return b->nr_compact++;
}

/* A row overrides those at or after its position. Row 0 always stays. */
static void add_row(struct builder *b, u32 position, u16 index)
{
	while (b->nr_rows > 1 && b->positions[b->nr_rows - 1] >= position)
		b->nr_rows--;
	if (b->row_rules[b->nr_rows - 1] == index)
		return;
	b->positions[b->nr_rows] = position;
	b->row_rules[b->nr_rows++] = index;
}

static enum sfu_error add_period(struct builder *b,
				 const struct sfu_function *function,
				 u32 position, u32 size)
{
	struct sfu_row_reader reader = sfu_rows_of(b->sframe, function);
	struct sfu_row row;

	add_row(b, position, 0);
	while (sfu_row_next(&reader, &row)) {
		u16 index = intern_rule(b, &row.rule);

		if (!index)
			return SFU_ERR_TOO_LARGE;
		if (row.start < size)
			add_row(b, position + row.start, index);
	}
	return reader.error;
}

static enum sfu_error add_function(struct builder *b,
				   const struct sfu_function *function,
				   u32 position)
{
	u32 period = function->repeat ?: function->size;
	enum sfu_error error = SFU_OK;
	u32 done;

	for (done = 0; !error && done < function->size; done += period) {
		if (done)
			pause_sometimes(b, done / period);
		error = add_period(b, function, position + done,
				   sfu_min(period, function->size - done));
	}
	add_row(b, position + function->size, 0);
	return error;
}

static enum sfu_error add_segment(struct builder *b, u32 number)
{
	const struct sfu_segment *segment = &b->code[number];
	enum sfu_error error = SFU_OK;
	struct sfu_function function;
	u32 i = b->first_function[number];

	for (; !error && i < b->sframe->nr_functions; i++) {
		pause_sometimes(b, i);
		error = sfu_sframe_function(b->sframe, i, &function);
		if (error || function.start - segment->address >= segment->size)
			break;
		if (function.size)
			error = add_function(b, &function,
					     function.start - segment->address +
						     segment->offset - b->base);
	}
	return error;
}

static enum sfu_error check_segments(const struct sfu_segment *code, u32 count)
{
	u32 i, j;

	if (count > SFU_MAX_SEGMENTS)
		return SFU_ERR_ELF_HEADERS;
	for (i = 0; i < count; i++) {
		if (code[i].offset + code[i].size < code[i].offset ||
		    code[i].address + code[i].size < code[i].address ||
		    (i &&
		     code[i].offset < code[i - 1].offset + code[i - 1].size))
			return SFU_ERR_ELF_HEADERS;
		for (j = 0; j < i; j++)
			if (code[i].address - code[j].address < code[j].size ||
			    code[j].address - code[i].address < code[i].size)
				return SFU_ERR_ELF_HEADERS;
	}
	return SFU_OK;
}

static void *carve(u8 **next, u64 size)
{
	void *start = *next;

	*next += size;
	return start;
}

static void *carve_copy(u8 **next, const void *from, u64 size)
{
	return __builtin_memcpy(carve(next, size), from, size);
}

static void *allocate(struct builder *b, u64 size)
{
	bool allowed = !b->allocator->limit || size <= b->allocator->limit;

	b->no_memory = allowed ? SFU_ERR_NO_MEMORY : SFU_ERR_OVER_BUDGET;
	return allowed ? b->allocator->allocate(size) : NULL;
}

/* Returns the one allocation that holds all of the builder's arrays. */
static void *allocate_scratch(struct builder *b)
{
	u64 rows = b->max_rows + 1, buckets = 2, size;
	void *scratch;
	u8 *next;

	while (buckets < 2 * b->max_compact)
		buckets *= 2;
	size = b->max_compact * (sizeof(*b->full_rules) + sizeof(*b->saved) +
				 sizeof(*b->compact_rules)) +
	       rows * (sizeof(u32) + sizeof(u16)) + buckets * sizeof(u16);
	scratch = allocate(b, size);
	if (!scratch)
		return NULL;
	next = scratch;
	b->full_rules = carve(&next, b->max_compact * sizeof(*b->full_rules));
	b->saved = carve(&next, b->max_compact * sizeof(*b->saved));
	b->compact_rules =
		carve(&next, b->max_compact * sizeof(*b->compact_rules));
	b->positions = carve(&next, rows * sizeof(u32));
	b->row_rules = carve(&next, rows * sizeof(u16));
	b->hash = carve(&next, buckets * sizeof(u16));
	b->hash_mask = buckets - 1;
	/*
	 * A seed that the file's author cannot predict prevents forced
	 * collisions.
	 */
	b->seed = (unsigned long)scratch;
	b->compact_rules[0].kind = SFU_COMPACT_NONE;
	b->nr_compact = 1;
	b->nr_full = 0;
	b->nr_rows = 1;
	return scratch;
}

static void index_rows(const struct builder *b, u64 nr_blocks, u32 *groups,
		       u16 *blocks, u8 *row_offsets)
{
	u32 row = 1;
	u64 block;

	for (block = 0; block < nr_blocks; block++) {
		u64 group = block >> SFU_GROUP_SHIFT;

		if (!(block % GROUP_BLOCKS))
			groups[group] = row;
		for (; row < b->nr_rows &&
		       b->positions[row] >> SFU_BLOCK_SHIFT == block;
		     row++)
			row_offsets[row] = b->positions[row] % BLOCK_SIZE_BYTES;
		blocks[block + group + 1] = row - groups[group];
	}
}

static void pack_row_rules(const struct builder *b, u32 index_bits, u8 *to)
{
	u32 row, pending = 0, nr_pending = 0;

	for (row = 0; row < b->nr_rows; row++) {
		pending |= b->row_rules[row] << nr_pending;
		for (nr_pending += index_bits; nr_pending >= 8;
		     nr_pending -= 8) {
			*to++ = pending;
			pending >>= 8;
		}
	}
	*to = pending;
}

static u64 count_covered(const struct builder *b)
{
	u64 covered = 0;
	u32 row;

	for (row = 1; row + 1 < b->nr_rows; row++)
		if (b->row_rules[row])
			covered += b->positions[row + 1] - b->positions[row];
	return covered;
}

static struct sfu_table *pack(struct builder *b)
{
	u64 nr_blocks = ((b->end - b->base) >> SFU_BLOCK_SHIFT) + 1;
	u64 nr_groups = (nr_blocks + GROUP_BLOCKS - 1) / GROUP_BLOCKS;
	u64 full_size = b->nr_full * sizeof(*b->full_rules);
	u64 saved_size = b->nr_compact * sizeof(*b->saved);
	u64 compact_size = b->nr_compact * sizeof(*b->compact_rules);
	u64 blocks_size = (nr_blocks + nr_groups) * sizeof(u16);
	u32 index_bits = 32 - __builtin_clz((b->nr_compact - 1) | 1);
	u64 row_rules_size = (u64)b->nr_rows * index_bits / 8 + sizeof(u64);
	u64 bytes = sizeof(struct sfu_table) + full_size + saved_size +
		    compact_size + nr_groups * sizeof(u32) + blocks_size +
		    b->nr_rows + row_rules_size;
	struct sfu_table *table = allocate(b, bytes);
	u8 *next, *row_offsets;
	u32 *groups, i;
	u16 *blocks;

	if (!table)
		return NULL;
	next = (u8 *)(table + 1);
	table->full_rules = carve_copy(&next, b->full_rules, full_size);
	table->saved = carve_copy(&next, b->saved, saved_size);
	table->compact_rules = carve_copy(&next, b->compact_rules, compact_size);
	groups = carve(&next, nr_groups * sizeof(u32));
	blocks = carve(&next, blocks_size);
	row_offsets = carve(&next, b->nr_rows);
	index_rows(b, nr_blocks, groups, blocks, row_offsets);
	pack_row_rules(b, index_bits, next);

	table->row_rules = next;
	table->index_bits = index_bits;
	table->index_mask = (1u << index_bits) - 1;
	table->groups = groups;
	table->blocks = blocks;
	table->row_offsets = row_offsets;
	table->base = b->base;
	table->span = b->end - b->base;
	table->bytes = bytes;
	for (i = 0; i < b->nr_code; i++)
		table->code_bytes += b->code[i].size;
	table->covered = count_covered(b);
	table->nr_rows = b->nr_rows;
	table->nr_compact = b->nr_compact;
	sfu_sframe_descriptors(b->sframe, &table->runtime, &table->names);
	return table;
}

static enum sfu_error build(struct builder *b, struct sfu_table **table)
{
	void *scratch = allocate_scratch(b);
	enum sfu_error error = SFU_OK;
	u32 i;

	if (!scratch)
		return b->no_memory;
	for (i = 0; !error && i < b->nr_code; i++)
		error = add_segment(b, i);
	if (!error) {
		*table = pack(b);
		error = *table ? SFU_OK : b->no_memory;
	}
	b->allocator->release(scratch);
	return error;
}

enum sfu_error sfu_table_build(const struct sfu_sframe *sframe,
			       const struct sfu_segment *code, u32 nr_code,
			       const struct sfu_allocator *allocator,
			       struct sfu_table **table)
{
	u32 first_function[SFU_MAX_SEGMENTS];
	struct builder b = { .sframe = sframe,
			     .allocator = allocator,
			     .code = code,
			     .nr_code = nr_code,
			     .base = U64_MAX,
			     .first_function = first_function };
	enum sfu_error error;
	u64 max_compact;

	*table = NULL;
	__builtin_memset(first_function, 0xff, sizeof(first_function));
	error = check_segments(code, nr_code) ?: scan_functions(&b);
	if (error)
		return error;
	max_compact = b.max_compact;
	b.max_compact = sfu_min(max_compact, FIRST_MAX_RULES);
	error = build(&b, table);
	if (error != SFU_ERR_TOO_LARGE || b.max_compact == max_compact)
		return error;
	b.max_compact = max_compact;
	return build(&b, table);
}

void sfu_table_find(const struct sfu_table *table, enum sfu_arch arch,
		    u64 file_offset, struct sfu_rule *rule)
{
	const struct sfu_compact_rule *compact = &table->compact_rules[0];

	if (file_offset - table->base < table->span)
		compact = sfu_table_lookup(table, file_offset - table->base);

	if (compact->kind == SFU_COMPACT_NONE)
		*rule = (struct sfu_rule){ .kind = SFU_RULE_NONE };
	else if (compact->kind == SFU_COMPACT_OUTERMOST)
		*rule = (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST };
	else if (compact->kind == SFU_COMPACT_FULL)
		*rule = table->full_rules[compact->cfa];
	else
		from_compact(arch, compact,
			     table->saved[compact - table->compact_rules],
			     rule);
}
