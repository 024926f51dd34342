// SPDX-License-Identifier: GPL-2.0-only
#include <sfu/walk.h>

#define END_NAME(constant, name, text) #name,
#define END_TEXT(constant, name, text) text,

const char *sfu_end_name(enum sfu_end end)
{
	static const char *const names[] = { SFU_ENDS(END_NAME) };

	return names[end];
}

const char *sfu_end_text(enum sfu_end end)
{
	static const char *const texts[] = { SFU_ENDS(END_TEXT) };

	return texts[end];
}
