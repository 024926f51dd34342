// SPDX-License-Identifier: GPL-2.0-only
/* The message for each of the core's errors. */
#include <sfu/error.h>
#include <sfu/types.h>

static const char *const texts[SFU_NR_ERRORS] = {
	[SFU_OK] = "no error",
	[SFU_ERR_EMPTY] = "the table is empty",
	[SFU_ERR_TRUNCATED] = "the table is truncated",
	[SFU_ERR_UNREADABLE] = "the file cannot be read",
	[SFU_ERR_MAGIC] = "no SFrame magic number",
	[SFU_ERR_VERSION] = "unknown SFrame version",
	[SFU_ERR_FLAGS] = "unknown header flags",
	[SFU_ERR_ABI] = "unknown ABI, or fixed offsets that contradict it",
	[SFU_ERR_FOREIGN] = "made for another architecture",
	[SFU_ERR_LAYOUT] = "the header's offsets and counts contradict",
	[SFU_ERR_UNSORTED] = "functions are not sorted",
	[SFU_ERR_OVERLAP] = "functions overlap",
	[SFU_ERR_OUTSIDE] = "a function lies outside the file's code",
	[SFU_ERR_FUNCTION] = "invalid function descriptor",
	[SFU_ERR_ROW] = "invalid row",
	[SFU_ERR_ROW_ORDER] = "rows are out of order or outside their function",
	[SFU_ERR_ROW_COUNT] = "more rows than the header declares",
	[SFU_ERR_TOO_LARGE] = "the table exceeds a size limit",
	[SFU_ERR_OVER_BUDGET] = "the table is too large for the budget",
	[SFU_ERR_NO_MEMORY] = "out of memory",
	[SFU_ERR_READ_LIMIT] = "the lookup took too many steps",
	[SFU_ERR_NOT_ELF] = "not an ELF file",
	[SFU_ERR_ELF_CLASS] = "a 32-bit ELF file",
	[SFU_ERR_ELF_HEADERS] = "invalid ELF program headers",
};

const char *sfu_error_text(enum sfu_error error)
{
	return (u32)error < SFU_NR_ERRORS ? texts[error] : "unknown error";
}
