// SPDX-License-Identifier: GPL-2.0-only
/* Looks for signs of wrong CFI: first in the rows, and then in a little code. */
#include "decode.h"
#include "suspect.h"
#include "verify.h"

/* In a file with at most this much code, every function is checked. */
#define SMALL_FILE (64 << 10)
/* In a large file, only the start of a long row is read. */
#define LONG_ROW 256
#define GLANCE 64
#define MAX_DECODED (2u << 20) /* of one file */
/* An epilogue's last row covers a return or a tail call, and no more. */
#define LAST_ROW_SIZE 8

#define X86_RET 0xc3
#define ARM64_RET 0xd65f03c0

static bool is_frameless(enum sfu_arch arch, const struct sfu_rule *rule)
{
	return rule->cfa.offset == sfu_call_push(arch) &&
	       rule->cfa.reg == sfu_sp_register(arch);
}

/* Compilers put the CFA above sp, or relative to fp, in nearly all their code. */
static bool is_unusual(enum sfu_arch arch, const struct sfu_rule *rule)
{
	if (rule->cfa.reg == sfu_sp_register(arch))
		return rule->cfa.offset < sfu_call_push(arch);
	return rule->cfa.reg != sfu_fp_register(arch) &&
	       rule->kind == SFU_RULE_FRAME && !rule->pointer.loads;
}

/* True if the code of row @index does something that needs another row. */
static bool contradicts_row(struct suspect_finder *finder,
			    const struct row_list *list, size_t index,
			    u32 max_bytes)
{
	const struct sfu_row *row = &list->rows.items[index];
	struct image *image = finder->image;
	bool frameless = is_frameless(image->arch, &row->rule);
	struct frame_state state = frame_at_entry(image->arch);
	u32 at = row->start, end = row_list_row_end(list, index);
	struct insn_effect effect;

	while (at < end && at - row->start < max_bytes &&
	       finder->nr_decoded < MAX_DECODED) {
		finder->nr_decoded++;
		effect = decode_insn(image, list->start + at, &state);
		at += effect.size;
		if (effect.kind == INSN_UNKNOWN)
			return false;
		if (effect.kind == INSN_RETURN && !frameless)
			return true;
		/* A jump from no frame into the midst of one. */
		if (frameless && effect.target - list->start < list->size &&
		    !is_frameless(image->arch, rule_at(list, effect.target)))
			return true;
		if (effect.kind == INSN_RETURN)
			state = frame_at_entry(image->arch);
		else if (frameless && !frame_is_as_at_entry(&state))
			return at < end || effect.kind == INSN_CALL;
	}
	return false;
}

static bool ends_in_return(struct image *image, const struct row_list *list)
{
	u32 size = 4;
	const u8 *code = image_peek(image, list->start + list->size - 4, &size);

	if (!code || size < 4)
		return false;
	return image->arch == SFU_X86_64 ? code[3] == X86_RET :
					   sfu_le32(code) == ARM64_RET;
}

/* Only a function that begins as a call leaves it can be followed. */
static bool can_be_checked(enum sfu_arch arch, const struct row_list *list)
{
	const struct sfu_rule entry = sfu_plain_rule(arch, 0);

	return !list->signal && !list->repeat &&
	       sfu_rule_equal(&list->rows.items[0].rule, &entry);
}

static bool has_sign(struct suspect_finder *finder, const struct row_list *list)
{
	bool is_large = finder->code_size > LARGE_FILE, has_epilogue = false;
	u32 shortest = is_large ? LONG_ROW : LAST_ROW_SIZE + 1;
	enum sfu_arch arch = finder->image->arch;
	size_t i, last = list->rows.count - 1;

	if (!last && !is_large)
		return contradicts_row(finder, list, 0, U32_MAX);
	for (i = 0; i <= last; i++) {
		const struct sfu_row *row = &list->rows.items[i];

		if (is_unusual(arch, &row->rule))
			return true;
		if (!is_frameless(arch, &row->rule))
			continue;
		has_epilogue |= i > 0;
		/* An empty FDE, or code after an exit that got the exit's rule. */
		if ((i || !last) &&
		    row_list_row_end(list, i) - row->start >= shortest &&
		    contradicts_row(finder, list, i,
				    is_large ? GLANCE : U32_MAX))
			return true;
	}
	if (is_large || is_frameless(arch, &list->rows.items[last].rule))
		return false;
	/* A return with no row of its own ends an epilogue, or else a helper. */
	return has_epilogue ? ends_in_return(finder->image, list) :
			      contradicts_row(finder, list, last, U32_MAX);
}

/* True of nearly every function in a large file, so this has to be quick. */
static __always_inline bool looks_ordinary(enum sfu_arch arch,
					   const struct row_list *list)
{
	const struct sfu_row *row = list->rows.items + list->rows.count;
	u32 end = list->size;

	while (row > list->rows.items) {
		row--;
		if (is_unusual(arch, &row->rule) ||
		    (end - row->start >= LONG_ROW &&
		     is_frameless(arch, &row->rule)))
			return false;
		end = row->start;
	}
	return true;
}

bool is_suspect(struct suspect_finder *finder, const struct row_list *list)
{
	enum sfu_arch arch = finder->image->arch;

	if (!list->rows.count ||
	    (finder->code_size > LARGE_FILE &&
	     (arch == SFU_X86_64 ? looks_ordinary(SFU_X86_64, list) :
				   looks_ordinary(SFU_ARM64, list))))
		return false;
	return can_be_checked(arch, list) &&
	       (finder->code_size <= SMALL_FILE || has_sign(finder, list));
}
