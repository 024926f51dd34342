// SPDX-License-Identifier: GPL-2.0-only
/* Builds the flat table from SFrame. */
#include <sfu/table.h>

#define BLOCK_SIZE_BYTES (1u << SFU_BLOCK_SHIFT)
#define GROUP_BLOCKS (1u << SFU_GROUP_SHIFT)
#define FUNCTIONS_PER_PAUSE 256

struct builder {
	const struct sfu_sframe *sframe;
	const struct sfu_allocator *allocator;
	const struct sfu_segment *code;
	u32 nr_code;

	/* Known after the survey. */
	u64 base, end;
	u64 max_rows, max_steps;
	u32 *first_function; /* of each segment, or U32_MAX */

	u32 *positions; /* of each row, from base */
	u16 *row_steps;
	u32 nr_rows;

	struct sfu_compact_rule *steps;
	struct sfu_rule *rules;
	u32 nr_steps, nr_rules;
	u16 *hash; /* step numbers; 0 marks a free slot */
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

static enum sfu_error survey_function(struct builder *b, u32 index,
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

/* Checks the function index, and learns how much memory the rows will need. */
static enum sfu_error survey(struct builder *b)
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
		/* Folding identical functions leaves identical bounds. */
		if (function.start - last.start < last.size &&
		    (function.start != last.start || function.size != last.size))
			return SFU_ERR_OVERLAP;
		last = function;
		error = survey_function(b, i, &function);
		if (error)
			return error;
	}
	if (!last.size)
		return SFU_ERR_EMPTY;
	b->base &= ~(u64)(BLOCK_SIZE_BYTES - 1);
	b->max_steps = sfu_min(stored_rows + 3, SFU_MAX_TABLE_RULES);
	return b->end - b->base > SFU_MAX_TABLE_SPAN ? SFU_ERR_TOO_LARGE :
						       SFU_OK;
}

static bool shorten_location(const struct sfu_location *location, s16 *offset)
{
	*offset = location->offset;
	return location->base == SFU_BASE_SAME ||
	       (sfu_is_saved(location) && *offset &&
		*offset == location->offset);
}

static struct sfu_compact_rule shorten(enum sfu_arch arch,
				       const struct sfu_rule *rule)
{
	const struct sfu_compact_rule general = { .kind = SFU_COMPACT_FULL };
	struct sfu_compact_rule step = { .cfa = rule->cfa.offset,
					 .rbx = rule->rbx };

	if (rule->kind == SFU_RULE_OUTERMOST)
		return (struct sfu_compact_rule){
			.kind = SFU_COMPACT_OUTERMOST
		};
	if (rule->kind != SFU_RULE_FRAME || rule->flags || rule->cfa_addend ||
	    step.cfa != rule->cfa.offset ||
	    !shorten_location(&rule->ra, &step.ra) ||
	    !shorten_location(&rule->fp, &step.fp))
		return general;

	if (sfu_is_register(&rule->cfa, sfu_fp_register(arch)) && step.ra)
		step.kind = SFU_COMPACT_FP;
	else if (!sfu_is_register(&rule->cfa, sfu_sp_register(arch)))
		return general;
	else if (!step.ra)
		step.kind = SFU_COMPACT_LEAF;
	else if (step.cfa)
		step.kind = SFU_COMPACT_SP;
	else
		return general;
	return step;
}

static void lengthen(enum sfu_arch arch, const struct sfu_compact_rule *step,
		     struct sfu_rule *rule)
{
	u8 base = step->kind == SFU_COMPACT_FP ? sfu_fp_register(arch) :
						 sfu_sp_register(arch);

	*rule = (struct sfu_rule){ .kind = SFU_RULE_FRAME, .rbx = step->rbx };
	rule->cfa = sfu_in_register(base, step->cfa);
	if (step->ra)
		rule->ra = sfu_saved_at(step->ra);
	if (step->fp)
		rule->fp = sfu_saved_at(step->fp);
}

static u32 hash_words(u64 seed, const void *data, u32 size)
{
	const u8 *word;

	for (word = data; size; size -= 8, word += 8) {
		seed = (seed ^ sfu_le64(word)) * 0x9e3779b97f4a7c15ull;
		seed ^= seed >> 32;
	}
	return seed;
}

static bool same_step(const struct builder *b,
		      const struct sfu_compact_rule *known,
		      const struct sfu_compact_rule *step,
		      const struct sfu_rule *rule)
{
	if (step->kind != SFU_COMPACT_FULL)
		return !__builtin_memcmp(known, step, sizeof(*step));
	return known->kind == SFU_COMPACT_FULL &&
	       sfu_rule_equal(&b->rules[known->cfa], rule);
}

/* Returns the number of the step for @rule, or 0 if there are too many. */
static u16 intern(struct builder *b, struct sfu_rule *rule)
{
	struct sfu_compact_rule step;
	u32 slot;

	/* The walker strips every return address, signed or not. */
	rule->flags &= ~SFU_RULE_SIGNED_RA;
	step = shorten(b->sframe->arch, rule);
	slot = step.kind == SFU_COMPACT_FULL ?
		       hash_words(b->seed, rule, sizeof(*rule)) :
		       hash_words(b->seed, &step, sizeof(step));
	for (; b->hash[slot & b->hash_mask]; slot++)
		if (same_step(b, &b->steps[b->hash[slot & b->hash_mask]], &step,
			      rule))
			return b->hash[slot & b->hash_mask];

	if (b->nr_steps == b->max_steps)
		return 0;
	if (step.kind == SFU_COMPACT_FULL) {
		step.cfa = b->nr_rules;
		b->rules[b->nr_rules++] = *rule;
	}
	b->steps[b->nr_steps] = step;
	b->hash[slot & b->hash_mask] = b->nr_steps;
	return b->nr_steps++;
}

/* A row overrides those at or after its position. Row 0 always stays. */
static void add_row(struct builder *b, u32 position, u16 step)
{
	while (b->nr_rows > 1 && b->positions[b->nr_rows - 1] >= position)
		b->nr_rows--;
	if (b->row_steps[b->nr_rows - 1] == step)
		return;
	b->positions[b->nr_rows] = position;
	b->row_steps[b->nr_rows++] = step;
}

static enum sfu_error add_period(struct builder *b,
				 const struct sfu_function *function,
				 u32 position, u32 size)
{
	struct sfu_row_reader reader = sfu_rows_of(b->sframe, function);
	struct sfu_row row;

	add_row(b, position, 0);
	while (sfu_row_next(&reader, &row)) {
		u16 step = intern(b, &row.rule);

		if (!step)
			return SFU_ERR_TOO_LARGE;
		if (row.start < size)
			add_row(b, position + row.start, step);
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
	u64 rows = b->max_rows + 1, slots = 2, size;
	void *scratch;
	u8 *next;

	while (slots < 2 * b->max_steps)
		slots *= 2;
	size = b->max_steps * (sizeof(*b->rules) + sizeof(*b->steps)) +
	       rows * (sizeof(u32) + sizeof(u16)) + slots * sizeof(u16);
	scratch = allocate(b, size);
	if (!scratch)
		return NULL;
	next = scratch;
	b->rules = carve(&next, b->max_steps * sizeof(*b->rules));
	b->steps = carve(&next, b->max_steps * sizeof(*b->steps));
	b->positions = carve(&next, rows * sizeof(u32));
	b->row_steps = carve(&next, rows * sizeof(u16));
	b->hash = carve(&next, slots * sizeof(u16));
	b->hash_mask = slots - 1;
	/* The file's author cannot know this, and so cannot aim for collisions. */
	b->seed = (unsigned long)scratch;
	b->steps[0].kind = SFU_COMPACT_NONE;
	b->nr_steps = 1;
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
			row_offsets[row] = b->positions[row];
		blocks[block + group + 1] = row - groups[group];
	}
}

static void pack_row_steps(const struct builder *b, u32 step_bits, u8 *to)
{
	u32 row, pending = 0, nr_pending = 0;

	for (row = 0; row < b->nr_rows; row++) {
		pending |= b->row_steps[row] << nr_pending;
		for (nr_pending += step_bits; nr_pending >= 8; nr_pending -= 8) {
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
		if (b->row_steps[row])
			covered += b->positions[row + 1] - b->positions[row];
	return covered;
}

static struct sfu_table *pack(struct builder *b)
{
	u64 nr_blocks = ((b->end - b->base) >> SFU_BLOCK_SHIFT) + 1;
	u64 nr_groups = (nr_blocks + GROUP_BLOCKS - 1) / GROUP_BLOCKS;
	u64 rules_size = b->nr_rules * sizeof(*b->rules);
	u64 steps_size = b->nr_steps * sizeof(*b->steps);
	u64 blocks_size = (nr_blocks + nr_groups) * sizeof(u16);
	u32 step_bits = 32 - __builtin_clz((b->nr_steps - 1) | 1);
	u64 row_steps_size = (u64)b->nr_rows * step_bits / 8 + sizeof(u32);
	u64 bytes = sizeof(struct sfu_table) + rules_size + steps_size +
		    nr_groups * sizeof(u32) + blocks_size + b->nr_rows +
		    row_steps_size;
	struct sfu_table *table = allocate(b, bytes);
	u8 *next, *row_offsets;
	u32 *groups, i;
	u16 *blocks;

	if (!table)
		return NULL;
	next = (u8 *)(table + 1);
	table->rules = carve_copy(&next, b->rules, rules_size);
	table->steps = carve_copy(&next, b->steps, steps_size);
	groups = carve(&next, nr_groups * sizeof(u32));
	blocks = carve(&next, blocks_size);
	row_offsets = carve(&next, b->nr_rows);
	index_rows(b, nr_blocks, groups, blocks, row_offsets);
	pack_row_steps(b, step_bits, next);

	table->row_steps = next;
	table->step_bits = step_bits;
	table->step_mask = (1u << step_bits) - 1;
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
	table->nr_steps = b->nr_steps;
	return table;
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
	void *scratch;
	u32 i;

	*table = NULL;
	__builtin_memset(first_function, 0xff, sizeof(first_function));
	error = check_segments(code, nr_code) ?: survey(&b);
	if (error)
		return error;
	scratch = allocate_scratch(&b);
	if (!scratch)
		return b.no_memory;
	for (i = 0; !error && i < nr_code; i++)
		error = add_segment(&b, i);
	if (!error) {
		*table = pack(&b);
		error = *table ? SFU_OK : b.no_memory;
	}
	allocator->release(scratch);
	return error;
}

void sfu_table_find(const struct sfu_table *table, enum sfu_arch arch,
		    u64 file_offset, struct sfu_rule *rule)
{
	const struct sfu_compact_rule *step = &table->steps[0];

	if (file_offset - table->base < table->span)
		step = sfu_table_lookup(table, file_offset - table->base);

	if (step->kind == SFU_COMPACT_NONE)
		*rule = (struct sfu_rule){ .kind = SFU_RULE_NONE };
	else if (step->kind == SFU_COMPACT_OUTERMOST)
		*rule = (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST };
	else if (step->kind == SFU_COMPACT_FULL)
		*rule = table->rules[step->cfa];
	else
		lengthen(arch, step, rule);
}
