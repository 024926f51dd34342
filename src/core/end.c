// SPDX-License-Identifier: GPL-2.0-only
/* The names of the reasons for which a walk ends. */
#include <sfu/walk.h>

#define END_NAME(constant, name) #name,

const char *sfu_end_name(enum sfu_end end)
{
	static const char *const names[] = { SFU_ENDS(END_NAME) };

	return names[end];
}
