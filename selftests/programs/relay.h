/* SPDX-License-Identifier: GPL-2.0-only */
/* A chain of calls, in which each function notes where it will return to. */
#ifndef _PROGRAMS_RELAY_H
#define _PROGRAMS_RELAY_H

#include <stdint.h>

#define MAX_CALLERS 15

struct journey;
typedef int relay_fn(struct journey *journey);

struct journey {
	relay_fn **next; /* the functions that are still to be called */
	unsigned int nr_callers;
	uintptr_t callers[MAX_CALLERS]; /* outermost first */
	/*
	 * A return address that is in no true stack. As the second word it would
	 * make this a frame record, which a guess from the frame pointer follows.
	 */
	uintptr_t decoy;
};

#define NOTE_CALLER(journey)                           \
	((journey)->callers[(journey)->nr_callers++] = \
		 (uintptr_t)__builtin_return_address(0))

relay_fn relay;

#endif /* _PROGRAMS_RELAY_H */
