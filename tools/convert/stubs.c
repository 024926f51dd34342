// SPDX-License-Identifier: GPL-2.0-only
/* Recognises PLT entries and veneers, for which linkers often write no CFI. */
#include <stdlib.h>

#include "stubs.h"

#define ANY 0x100
#define ANY32 ANY, ANY, ANY, ANY
#define ENDBR64 0xf3, 0x0f, 0x1e, 0xfa
#define BND 0xf2
#define PUSH_GOT 0xff, 0x35, ANY32
#define JUMP_GOT 0xff, 0x25, ANY32
#define PUSH_INDEX 0x68, ANY32
#define JUMP 0xe9, ANY32
#define LOAD_R11 0x41, 0xbb, ANY32
#define PUSH_R11 0x41, 0x53

#define MAX_STUB_SIZE 32

struct x86_stub {
	u8 size; /* with padding */
	u8 depth; /* bytes already pushed at its start */
	u8 push_ends[2];
	u8 length;
	u16 pattern[18];
};

#define PATTERN(...)                                  \
	sizeof((u16[]){ __VA_ARGS__ }) / sizeof(u16), \
	{                                             \
		__VA_ARGS__                           \
	}

static const struct x86_stub x86_stubs[] = {
	/* The first entry of a lazy PLT; mold's is entered with nothing pushed. */
	{ 16, 8, { 6 }, PATTERN(PUSH_GOT, JUMP_GOT) },
	{ 16, 8, { 6 }, PATTERN(PUSH_GOT, BND, JUMP_GOT) },
	{ 32, 0, { 6, 12 }, PATTERN(ENDBR64, PUSH_R11, PUSH_GOT, JUMP_GOT) },
	/* Its other entries, and the trampoline of lazy TLS descriptors. */
	{ 16, 0, { 11 }, PATTERN(JUMP_GOT, PUSH_INDEX, JUMP) },
	{ 16, 0, { 9 }, PATTERN(ENDBR64, PUSH_INDEX, JUMP) },
	{ 16, 0, { 9 }, PATTERN(ENDBR64, PUSH_INDEX, BND, JUMP) },
	{ 16, 0, { 10 }, PATTERN(ENDBR64, PUSH_GOT, JUMP_GOT) },
	{ 16, 0, { 0 }, PATTERN(ENDBR64, LOAD_R11, JUMP_GOT) },
	{ 16, 0, { 0 }, PATTERN(LOAD_R11, JUMP_GOT) },
	/* Bare jumps: .plt.sec, .plt.got and static programs. */
	{ 16, 0, { 0 }, PATTERN(ENDBR64, JUMP_GOT) },
	{ 16, 0, { 0 }, PATTERN(ENDBR64, BND, JUMP_GOT) },
	{ 8, 0, { 0 }, PATTERN(JUMP_GOT, 0x66, 0x90) },
	{ 8, 0, { 0 }, PATTERN(JUMP_GOT, 0xcc, 0xcc) },
};

static bool matches_x86(const struct x86_stub *stub, const u8 *code, u32 size)
{
	u32 i;

	for (i = 0; i < stub->length; i++)
		if (i >= size ||
		    (stub->pattern[i] != ANY && stub->pattern[i] != code[i]))
			return false;
	return true;
}

static void add_plain_row(struct row_list *list, enum sfu_arch arch, u32 start,
			  s32 depth)
{
	const struct sfu_rule rule = sfu_plain_rule(arch, depth);

	row_list_add(list, start, &rule);
}

static bool match_x86(const u8 *code, u32 size, struct row_list *list)
{
	const struct x86_stub *stub;
	u32 i;

	for (stub = x86_stubs; stub < x86_stubs + ARRAY_SIZE(x86_stubs);
	     stub++) {
		if (list->start % sfu_min(stub->size, 16) ||
		    !matches_x86(stub, code, size))
			continue;
		list->size = sfu_min(stub->size, size);
		add_plain_row(list, SFU_X86_64, 0, stub->depth);
		for (i = 0; i < 2 && stub->push_ends[i]; i++)
			add_plain_row(list, SFU_X86_64, stub->push_ends[i],
				      stub->depth + 8 * (i + 1));
		return true;
	}
	return false;
}

#define ARM64_PUSH_X16_LR 0xa9bf7bf0
#define ARM64_PUSH_X2_X3 0xa9bf0fe2

/* What a stub may do between its first instruction and its jump. */
static bool is_arm64_filler(u32 word, u32 registers)
{
	bool forms_address =
		(word & 0x1f000000) == 0x10000000 || /* adr, adrp */
		(word & 0xff000000) == 0x58000000 || /* ldr literal */
		(word & 0xffc00000) == 0xf9400000 || /* ldr */
		(word & 0x7f000000) == 0x11000000 || /* add */
		(word & 0xff200000) == 0x8b000000;

	return (forms_address && registers >> (word & 31) & 1) ||
	       (word & 0xffffffbf) == 0xd503219f; /* autia1716, autib1716 */
}

/* PLT entries and range veneers: form an address in x16 or x17, and jump. */
static bool match_arm64(const u8 *code, u32 size, struct row_list *list)
{
	u32 at = 0, pushed_at = 0, fillers, registers = 3 << 16, word;

	if (size >= 4 && sfu_le32(code) == ARM64_BTI_C)
		at += 4;
	word = at + 4 <= size ? sfu_le32(code + at) : 0;
	if (word == ARM64_PUSH_X16_LR || word == ARM64_PUSH_X2_X3) {
		registers = word == ARM64_PUSH_X2_X3 ? 3 << 2 : registers;
		pushed_at = at += 4;
	}
	for (fillers = 0; at + 4 <= size; at += 4, fillers++) {
		word = sfu_le32(code + at);
		if (!is_arm64_filler(word, registers))
			break;
	}
	if (at + 4 > size || !fillers || (word & 0xfffffc1f) != 0xd61f0000 ||
	    !(registers >> (word >> 5 & 31) & 1))
		return false;
	list->size = at + 4;
	add_plain_row(list, SFU_ARM64, 0, 0);
	if (pushed_at)
		add_plain_row(list, SFU_ARM64, pushed_at, 16);
	return true;
}

/* Appends @stub to @run if it is adjacent and has the same rows. */
static bool extend(struct row_list *run, const struct row_list *stub)
{
	size_t i, count = stub->rows.count;
	u32 period = run->repeat ?: run->size;

	if (run->start + run->size != stub->start || run->rows.count != count ||
	    (count > 1 && period != stub->size) || run->size > U32_MAX / 2)
		return false;
	for (i = 0; i < count; i++)
		if (run->rows.items[i].start != stub->rows.items[i].start ||
		    !sfu_rule_equal(&run->rows.items[i].rule,
				    &stub->rows.items[i].rule))
			return false;
	run->repeat = count > 1 ? period : 0;
	run->size += stub->size;
	return true;
}

void stubs_search(struct image *image, struct encoder *encoder, u64 start,
		  u64 end)
{
	u32 alignment = image->arch == SFU_X86_64 ? 8 : 4;
	struct row_list run = { 0 }, stub = { 0 }, spare;
	u64 at = start;

	while ((at += -at % alignment) < end && at >= start) {
		u32 size = sfu_min(end - at, MAX_STUB_SIZE);
		const u8 *code = image_peek(image, at, &size);

		if (!code)
			break;
		row_list_reset(&stub, at, 0);
		if (!(image->arch == SFU_X86_64 ? match_x86 : match_arm64)(
			    code, size, &stub)) {
			at++;
			continue;
		}
		at += stub.size;
		if (extend(&run, &stub))
			continue;
		encoder_add(encoder, &run);
		spare = run;
		run = stub;
		stub = spare;
	}
	encoder_add(encoder, &run);
	free(run.rows.items);
	free(stub.rows.items);
}
