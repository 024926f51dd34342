// SPDX-License-Identifier: GPL-2.0-only
/*
 * A library with one function, which needs no relocation and so runs wherever its
 * page is mapped. Builds with another FRAME_WORDS differ only in the frame's size.
 */
#include "marks.h"
#include "relay.h"

int relay(struct journey *journey)
{
	volatile uintptr_t frame[FRAME_WORDS];
	int i;

	/* A rule for another size then gives a wrong frame, and not just a cut. */
	for (i = 0; i < FRAME_WORDS; i++)
		frame[i] = journey->decoy;
	NOTE_CALLER(journey);
	(*journey->next++)(journey);
	USE(frame);
	return FRAME_WORDS;
}
