// SPDX-License-Identifier: GPL-2.0-only
/* Decodes SFrame rows into rules. */
#include <sfu/format.h>
#include <sfu/sframe.h>

struct words {
	const u8 *next;
	u8 left, width;
};

static __always_inline u32 take_unsigned(struct words *words)
{
	const u8 *word = words->next;

	words->next += words->width;
	words->left--;
	if (likely(words->width == 1))
		return *word;
	return words->width == 2 ? sfu_le16(word) : sfu_le32(word);
}

static __always_inline s32 take_signed(struct words *words)
{
	u32 word = take_unsigned(words);

	if (likely(words->width == 1))
		return (s8)word;
	return words->width == 2 ? (s16)word : (s32)word;
}

static bool decode_default(enum sfu_arch arch, u8 info, struct words *words,
			   struct sfu_rule *rule)
{
	u8 base = info & SFRAME_ROW_SP_BASED ? sfu_sp_register(arch) :
					       sfu_fp_register(arch);

	rule->cfa = sfu_in_register(base, take_signed(words));
	if (arch == SFU_ARM64 && words->left)
		rule->ra = sfu_saved_at(take_signed(words));
	if (words->left)
		rule->fp = sfu_saved_at(take_signed(words));
	return !words->left;
}

/* Leaves @location alone if the row asks for the default. */
static bool decode_location(enum sfu_arch arch, struct words *words,
			    const struct sfu_rule *rule,
			    struct sfu_location *location)
{
	u32 control = words->left ? take_unsigned(words) : 0;
	u32 reg = control >> SFRAME_FLEX_REGISTER_SHIFT;

	if (!control)
		return true;
	if (!words->left || control & SFRAME_FLEX_RESERVED)
		return false;
	if (!(control & SFRAME_FLEX_REGISTER))
		*location = sfu_saved_at(take_signed(words));
	else if (reg < sfu_nr_registers(arch) ||
		 (reg == SFU_POINTER && rule->pointer.loads))
		*location = sfu_in_register(reg, take_signed(words));
	else
		return false;
	location->deref = !!(control & SFRAME_FLEX_DEREF);
	return true;
}

static bool decode_flex(enum sfu_arch arch, struct words *words,
			struct sfu_rule *rule)
{
	return decode_location(arch, words, rule, &rule->cfa) &&
	       rule->cfa.base == SFU_BASE_REGISTER &&
	       decode_location(arch, words, rule, &rule->ra) &&
	       decode_location(arch, words, rule, &rule->fp) && !words->left;
}

static bool take_short(struct words *words, s16 *value)
{
	s32 word;

	if (!words->left)
		return false;
	word = take_signed(words);
	*value = word;
	return *value == word;
}

static bool decode_index(enum sfu_arch arch, u32 options, struct words *words,
			 struct sfu_rule *rule)
{
	u32 index = options >> SFU_EXT_INDEX_SHIFT & SFU_EXT_INDEX_MASK;

	if (index >= sfu_nr_registers(arch) &&
	    !(arch == SFU_ARM64 && index == SFU_ARM64_VG))
		return false;
	if (!(options & SFU_EXT_INDEXED))
		return !(options & SFU_EXT_SCALE);
	rule->flags |= SFU_RULE_INDEXED;
	rule->cfa_index = index;
	rule->cfa_scale = SFU_EXT_DEFAULT_SCALE;
	return !(options & SFU_EXT_SCALE) ||
	       take_short(words, &rule->cfa_scale);
}

static bool decode_depth(struct words *words, struct sfu_rule *rule)
{
	s16 at;

	if (!take_short(words, &at))
		return false;
	rule->flags |= SFU_RULE_DEPTH;
	rule->depth_at = at;
	return rule->depth_at == at;
}

static bool decode_pointer(enum sfu_arch arch, struct words *words,
			   struct sfu_pointer *pointer)
{
	u32 control = words->left ? take_unsigned(words) : 0;
	u32 i, loads = control >> SFU_EXT_LOADS_SHIFT;

	pointer->reg = control % (1 << SFU_EXT_LOADS_SHIFT);
	if (!loads || loads > SFU_MAX_LOADS ||
	    pointer->reg >= sfu_nr_registers(arch))
		return false;
	pointer->loads = loads;
	for (i = 0; i < loads; i++)
		if (!take_short(words, &pointer->offsets[i]))
			return false;
	return true;
}

static bool decode_extended(const struct sfu_sframe *sframe,
			    struct words *words, struct sfu_rule *rule)
{
	enum sfu_arch arch = sframe->arch;
	u32 options;

	if (words->left < 2)
		return false;
	options = take_unsigned(words);
	rule->cfa_addend = take_signed(words);
	if (options > (sframe->extension == 1 ? SFU_EXT_V1_OPTIONS :
						SFU_EXT_V2_OPTIONS) ||
	    !decode_index(arch, options, words, rule))
		return false;
	if (options & SFU_EXT_DEPTH && !decode_depth(words, rule))
		return false;
	if (options & SFU_EXT_POINTER &&
	    !decode_pointer(arch, words, &rule->pointer))
		return false;
	if (options & SFU_EXT_LINK &&
	    !decode_location(arch, words, rule, &rule->link))
		return false;
	if (!decode_flex(arch, words, rule))
		return false;
	if (options & SFU_EXT_CLONE)
		rule->flags |= SFU_RULE_CLONE;
	if (options & SFU_EXT_DETACHES)
		rule->flags |= SFU_RULE_DETACHES;
	if (options & SFU_EXT_FP_LOST)
		rule->fp = (struct sfu_location){ .base = SFU_BASE_LOST };
	return true;
}

static void mark_signal_frame(enum sfu_arch arch, struct sfu_rule *rule)
{
	u8 sp = sfu_sp_register(arch);

	if (rule->cfa.deref && rule->cfa.reg == sp &&
	    rule->cfa.offset == (s32)sfu_signal_register_offset(arch, sp))
		*rule = (struct sfu_rule){ .kind = SFU_RULE_SIGRETURN };
	else
		rule->flags |= SFU_RULE_INTERRUPTED;
}

/* GNU ld since 2.44 claims that the bare jumps of .plt.got push a word. */
static bool is_wrong_plt_row(const struct sfu_row_reader *reader,
			     const struct sfu_rule *rule)
{
	return reader->function->nr_rows == 1 && !reader->sframe->extension &&
	       !reader->sframe->verbatim &&
	       sfu_is_register(&rule->cfa, SFU_X86_RSP) &&
	       rule->cfa.offset == 16;
}

static bool decode_rule(const struct sfu_row_reader *reader, u8 info,
			struct words *words, struct sfu_rule *rule)
{
	const struct sfu_function *function = reader->function;
	enum sfu_arch arch = reader->sframe->arch;
	bool valid;

	if (!words->left) {
		*rule = (struct sfu_rule){ .kind = SFU_RULE_OUTERMOST };
		return reader->sframe->version > 1;
	}
	*rule = (struct sfu_rule){ .kind = SFU_RULE_FRAME };
	if (arch == SFU_X86_64)
		rule->ra = sfu_saved_at(-8);
	else if (info & SFRAME_ROW_SIGNED_RA)
		rule->flags = SFU_RULE_SIGNED_RA;

	if (likely(function->type == SFRAME_TYPE_DEFAULT))
		valid = decode_default(arch, info, words, rule);
	else if (function->type == SFRAME_TYPE_FLEX)
		valid = decode_flex(arch, words, rule);
	else
		valid = decode_extended(reader->sframe, words, rule);

	if (unlikely(function->repeat) && is_wrong_plt_row(reader, rule))
		rule->cfa.offset = 8;
	if (unlikely(function->signal))
		mark_signal_frame(arch, rule);
	return valid;
}

static __always_inline const u8 *fetch_data(struct sfu_row_reader *reader,
					    u32 offset, u32 size, u8 *buffer)
{
	const struct sfu_sframe *sframe = reader->sframe;

	if (unlikely(size > sframe->data_size - offset)) {
		reader->error = SFU_ERR_TRUNCATED;
		return NULL;
	}
	return sfu_source_fetch(&sframe->source, sframe->data_offset + offset,
				size, buffer, &reader->error);
}

/* Version 1 of the extension described only rbx. */
static u64 saved_from_rbx_note(u8 note)
{
	u64 saved = sfu_saved_all_lost(SFU_X86_64);

	if (!note)
		return sfu_saved_with(saved, 0, SFU_SAVED_SAME);
	if (note == SFU_EXT_V1_RBX_LOST)
		return saved;
	return sfu_saved_with_slot(saved, 0, -8 * note);
}

/* Only our own tables keep track of the callee-saved registers. */
static bool decode_note(struct sfu_row_reader *reader, u64 *saved)
{
	const struct sfu_function *function = reader->function;
	enum sfu_arch arch = reader->sframe->arch;
	u8 version = reader->sframe->extension, buffer[2];
	u32 size = SFU_EXT_NOTE_SIZE(arch), note = 0;
	const u8 *bytes;

	if (!version || (version == 1 && arch == SFU_ARM64)) {
		*saved = sfu_saved_all_lost(arch);
		return true;
	}
	if (function->has_notes) {
		bytes = fetch_data(reader,
				   function->notes + size * reader->index, size,
				   buffer);
		if (!bytes)
			return false;
		note = size == 1 ? *bytes : sfu_le16(bytes);
	}
	*saved = version == 1 ? saved_from_rbx_note(note) :
				function->layout & sfu_saved_bits(note);
	return true;
}

static bool reader_fail(struct sfu_row_reader *reader, enum sfu_error error)
{
	reader->error = error;
	return false;
}

/*
 * In V3, a function without rows has one implied row. But the assembler leaves out
 * the rows of any signal function whose CFI it cannot express, so only our own
 * tables mean the kernel's signal frame by that. Others get no rule, and the
 * walker recognises a true signal trampoline by its code.
 */
static bool imply_row(struct sfu_row_reader *reader, struct sfu_row *row)
{
	const struct sfu_sframe *sframe = reader->sframe;

	if (reader->index++ || sframe->version != 3)
		return false;
	if (reader->function->signal && !sframe->extension && !sframe->verbatim)
		return false;
	*row = (struct sfu_row){ .rule.kind = reader->function->signal ?
						      SFU_RULE_SIGRETURN :
						      SFU_RULE_OUTERMOST };
	return true;
}

bool sfu_row_next(struct sfu_row_reader *reader, struct sfu_row *row)
{
	const struct sfu_function *function = reader->function;
	struct words words = { .width = function->start_width, .left = 1 };
	u8 buffer[SFRAME_MAX_WORDS * 4], info;
	u32 size = words.width + 1;

	if (reader->index >= function->nr_rows)
		return imply_row(reader, row);

	words.next = fetch_data(reader, reader->offset, size, buffer);
	if (!words.next)
		return false;
	reader->offset += size;
	row->start = take_unsigned(&words);
	info = *words.next;
	/* Assemblers do write rows that start just past the last byte. */
	if (row->start < reader->last_start ||
	    row->start > (function->repeat ?: function->size))
		return reader_fail(reader, SFU_ERR_ROW_ORDER);
	reader->last_start = row->start;

	words.left = info >> SFRAME_ROW_COUNT_SHIFT & SFRAME_MAX_WORDS;
	words.width = 1 << (info >> SFRAME_ROW_WIDTH_SHIFT & 3);
	if (words.width > 4)
		return reader_fail(reader, SFU_ERR_ROW);
	size = words.left * words.width;
	words.next = fetch_data(reader, reader->offset, size, buffer);
	if (!words.next)
		return false;
	reader->offset += size;
	if (!decode_rule(reader, info, &words, &row->rule))
		return reader_fail(reader, SFU_ERR_ROW);

	if (row->rule.kind == SFU_RULE_FRAME &&
	    !decode_note(reader, &row->rule.saved))
		return false;
	reader->index++;
	return true;
}
