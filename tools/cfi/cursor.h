/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Reads DWARF's numbers. A read past the end returns 0 and sets cursor->failed.
 */
#ifndef _CFI_CURSOR_H
#define _CFI_CURSOR_H

#include <dwarf.h>

#include <sfu/types.h>

struct cursor {
	const u8 *next, *end;
	u64 end_address;
	bool failed;
};

static inline struct cursor cursor_over(const u8 *bytes, u64 size, u64 address)
{
	return (struct cursor){ bytes, bytes + size, address + size, false };
}

static inline u64 cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->next;
}

static inline u64 cursor_address(const struct cursor *cursor)
{
	return cursor->end_address - cursor_left(cursor);
}

static inline u64 cursor_fail(struct cursor *cursor)
{
	cursor->next = cursor->end;
	cursor->failed = true;
	return 0;
}

/* Splits off the next @size bytes. */
static inline struct cursor cursor_take(struct cursor *cursor, u64 size)
{
	struct cursor part;

	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return *cursor;
	}
	part = cursor_over(cursor->next, size, cursor_address(cursor));
	cursor->next += size;
	return part;
}

static __always_inline u64 cursor_fixed(struct cursor *cursor, u32 size)
{
	const u8 *bytes = cursor->next;

	if (unlikely(size > cursor_left(cursor)))
		return cursor_fail(cursor);
	cursor->next += size;
	if (size <= 2)
		return size == 1 ? *bytes : sfu_le16(bytes);
	return size == 4 ? sfu_le32(bytes) : sfu_le64(bytes);
}

static __always_inline u64 cursor_leb(struct cursor *cursor, bool is_signed)
{
	u64 value = 0, byte;
	u32 shift = 0;

	do {
		byte = cursor_fixed(cursor, 1);
		if (shift < 64) {
			value |= (byte & 0x7f) << shift;
			shift += 7;
		}
	} while (unlikely(byte & 0x80));
	if (is_signed && byte & 0x40 && shift < 64)
		value |= U64_MAX << shift;
	return value;
}

#define cursor_uleb(cursor) cursor_leb(cursor, false)
#define cursor_sleb(cursor) cursor_leb(cursor, true)

static inline u64 cursor_number(struct cursor *cursor, u8 encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return (s32)cursor_fixed(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_fixed(cursor, 8);
	case DW_EH_PE_udata4:
		return cursor_fixed(cursor, 4);
	case DW_EH_PE_udata2:
		return cursor_fixed(cursor, 2);
	case DW_EH_PE_sdata2:
		return (s16)cursor_fixed(cursor, 2);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	default:
		return cursor_fail(cursor);
	}
}

static inline u64 cursor_pointer(struct cursor *cursor, u8 encoding)
{
	u64 base = cursor_address(cursor);

	if ((encoding & 0xf0) == DW_EH_PE_absptr)
		base = 0;
	else if ((encoding & 0xf0) != DW_EH_PE_pcrel)
		return cursor_fail(cursor);
	return base + cursor_number(cursor, encoding);
}

#endif /* _CFI_CURSOR_H */
