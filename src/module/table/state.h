/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The state of a binary's table, and the events that change it. This file uses
 * nothing of the kernel, so that it can be tested natively. Any context.
 * Documentation/design.rst has the diagram.
 */
#ifndef _SFU_TABLE_STATE_H
#define _SFU_TABLE_STATE_H

#include <sfu/walk.h>

enum sfu_binary_state {
	SFU_BINARY_INVALID, /* the result of an event that cannot happen */

	SFU_BINARY_NEW, /* the file has not been read */
	SFU_BINARY_NO_ANSWER, /* it has no table of its own; sframed may have */
	SFU_BINARY_NO_TABLE, /* neither the file nor sframed has a table */
	SFU_BINARY_OWN_TABLE, /* its own is resident; sframed may have a better */
	SFU_BINARY_RESIDENT, /* the best table that there is, is resident */
	SFU_BINARY_EVICTED, /* there is no room for its table in the budget */
	SFU_BINARY_PINNED, /* the administrator's table is resident, and stays */

	/* A fetch is in progress, while the binary has: */
	SFU_BINARY_FETCHING, /* no table */
	SFU_BINARY_RESIDENT_FETCHING, /* a resident table */
	SFU_BINARY_EVICTED_FETCHING, /* an evicted table */
	SFU_BINARY_PINNED_FETCHING, /* a table pinned since the fetch began */

	SFU_NR_BINARY_STATES,
};

enum sfu_binary_event {
	SFU_EVENT_FETCH_START,
	/* Exactly one of these three ends a fetch. */
	SFU_EVENT_FETCH_FAILED, /* the file could not be read this time */
	SFU_EVENT_FETCH_UNANSWERED, /* it was read, but sframed gave no answer */
	SFU_EVENT_FETCH_DONE, /* another fetch would find nothing more */

	SFU_EVENT_INSTALL, /* the fetch has made a table resident */
	SFU_EVENT_NO_ROOM, /* a table was evicted, or would not fit */
	SFU_EVENT_TABLE_GONE, /* an evicted table cannot be made again */
	SFU_EVENT_ASK_AGAIN, /* a new sframed may succeed where the last failed */
	SFU_EVENT_PIN,
	SFU_EVENT_UNPIN,

	SFU_NR_BINARY_EVENTS,
};

/* What a fetch depends on, apart from the state. */
struct sfu_fetch_conditions {
	bool daemon_attached;
	bool wanted; /* a walk has missed the table, or the file is newly mapped */
	bool fits; /* the budget could hold a table as large as the last one */
};

enum sfu_binary_state sfu_state_next(enum sfu_binary_state state,
				     enum sfu_binary_event event);

const char *sfu_state_name(enum sfu_binary_state state);

bool sfu_state_needs_fetch(enum sfu_binary_state state,
			   struct sfu_fetch_conditions conditions);

/* Why a walk ends that finds no table in a binary in this state. */
enum sfu_end sfu_state_end_reason(enum sfu_binary_state state,
				  bool daemon_attached);

static inline bool sfu_state_is_fetching(enum sfu_binary_state state)
{
	return state >= SFU_BINARY_FETCHING;
}

static inline bool sfu_state_is_evicted(enum sfu_binary_state state)
{
	return state == SFU_BINARY_EVICTED ||
	       state == SFU_BINARY_EVICTED_FETCHING;
}

static inline bool sfu_state_is_pinned(enum sfu_binary_state state)
{
	return state == SFU_BINARY_PINNED ||
	       state == SFU_BINARY_PINNED_FETCHING;
}

#endif /* _SFU_TABLE_STATE_H */
