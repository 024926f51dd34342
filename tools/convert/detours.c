// SPDX-License-Identifier: GPL-2.0-only
/* Finds the detours that arm64 linkers make, and copies rules to them. */
#include <stdlib.h>

#include "detours.h"

#define INSN_SIZE 4
#define DETOUR_SIZE (2 * INSN_SIZE)

/* Where the plain branch at @address leads, or 0 if there is none. */
static u64 branch_target(struct image *image, u64 address)
{
	u32 size = INSN_SIZE;
	const u8 *code = image_peek(image, address, &size);

	if (!code || size < INSN_SIZE || sfu_le32(code) >> 26 != 5)
		return 0;
	return address + ((s32)(sfu_le32(code) << 6) >> 4);
}

static bool find_rule(struct detours *detours, u64 address,
		      struct sfu_rule *rule)
{
	struct encoder sealed = *detours->encoder;
	struct sfu_source source;
	struct sfu_sframe sframe;

	sealed.index.count = sealed.nr_sealed;
	if (!detours->sealed.data)
		detours->sealed = encoder_blob(&sealed);
	source = blob_source(&detours->sealed);
	return !sfu_sframe_open(&sframe, &source, 0) &&
	       !sfu_sframe_find(&sframe, address, rule) &&
	       rule->kind == SFU_RULE_FRAME;
}

/* The function goes on at @back. */
static void add_detour(struct detours *detours, u64 start, u64 back)
{
	struct row_list list = { .start = start, .size = DETOUR_SIZE };
	struct sfu_rule before, after;

	if (!find_rule(detours, back - INSN_SIZE, &before) ||
	    !find_rule(detours, back, &after))
		return;
	row_list_add(&list, 0, &before);
	row_list_add(&list, INSN_SIZE, &after);
	encoder_add(detours->encoder, &list);
	free(list.rows.items);
}

void detours_search(struct detours *detours, u64 start, u64 end)
{
	u64 at, back;

	if (detours->image->arch != SFU_ARM64)
		return;
	for (at = start + -start % INSN_SIZE;
	     at >= start && at < end && end - at >= DETOUR_SIZE;
	     at += INSN_SIZE) {
		back = branch_target(detours->image, at + INSN_SIZE);
		if (back && (back < start || back > end) &&
		    branch_target(detours->image, back - INSN_SIZE) == at)
			add_detour(detours, at, back);
	}
}

void detours_release(struct detours *detours)
{
	free(detours->sealed.data);
}
