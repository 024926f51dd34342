// SPDX-License-Identifier: GPL-2.0-only
/*
 * A library whose code fits in its first page. It has no relocations, so mmap()
 * alone can load it. Builds with another FRAME_SIZE differ only in their rules.
 */
#include "../marks.h"

int plugin_entry(void (*callback)(void));

static KEEP void inner(void (*callback)(void))
{
	char buffer[FRAME_SIZE];

	USE(buffer);
	callback();
	USE(buffer);
}

int plugin_entry(void (*callback)(void))
{
	char buffer[2 * FRAME_SIZE];

	USE(buffer);
	inner(callback);
	USE(buffer);
	return FRAME_SIZE;
}
