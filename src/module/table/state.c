// SPDX-License-Identifier: GPL-2.0-only
#include "state.h"

/* An event that is not listed for a state cannot happen in it. */
/* clang-format off */
static const u8 transitions[SFU_NR_BINARY_STATES][SFU_NR_BINARY_EVENTS] = {
	[SFU_BINARY_NEW] = {
		[SFU_EVENT_FETCH_START] = SFU_BINARY_FETCHING,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED,
	},
	[SFU_BINARY_NO_ANSWER] = {
		[SFU_EVENT_FETCH_START] = SFU_BINARY_FETCHING,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED,
	},
	[SFU_BINARY_NO_TABLE] = {
		[SFU_EVENT_ASK_AGAIN] = SFU_BINARY_NO_ANSWER,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED,
	},
	[SFU_BINARY_OWN_TABLE] = {
		[SFU_EVENT_FETCH_START] = SFU_BINARY_RESIDENT_FETCHING,
		[SFU_EVENT_NO_ROOM] = SFU_BINARY_EVICTED,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED,
	},
	[SFU_BINARY_RESIDENT] = {
		[SFU_EVENT_ASK_AGAIN] = SFU_BINARY_OWN_TABLE,
		[SFU_EVENT_NO_ROOM] = SFU_BINARY_EVICTED,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED,
	},
	[SFU_BINARY_EVICTED] = {
		[SFU_EVENT_FETCH_START] = SFU_BINARY_EVICTED_FETCHING,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED,
	},
	[SFU_BINARY_PINNED] = {
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED,
		[SFU_EVENT_UNPIN] = SFU_BINARY_NEW,
	},
	[SFU_BINARY_FETCHING] = {
		[SFU_EVENT_FETCH_FAILED] = SFU_BINARY_NEW,
		[SFU_EVENT_FETCH_UNANSWERED] = SFU_BINARY_NO_ANSWER,
		[SFU_EVENT_FETCH_DONE] = SFU_BINARY_NO_TABLE,
		[SFU_EVENT_INSTALL] = SFU_BINARY_RESIDENT_FETCHING,
		[SFU_EVENT_NO_ROOM] = SFU_BINARY_EVICTED_FETCHING,
		[SFU_EVENT_TABLE_GONE] = SFU_BINARY_FETCHING,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED_FETCHING,
	},
	[SFU_BINARY_RESIDENT_FETCHING] = {
		[SFU_EVENT_FETCH_FAILED] = SFU_BINARY_OWN_TABLE,
		[SFU_EVENT_FETCH_UNANSWERED] = SFU_BINARY_OWN_TABLE,
		[SFU_EVENT_FETCH_DONE] = SFU_BINARY_RESIDENT,
		[SFU_EVENT_INSTALL] = SFU_BINARY_RESIDENT_FETCHING,
		[SFU_EVENT_NO_ROOM] = SFU_BINARY_EVICTED_FETCHING,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED_FETCHING,
	},
	[SFU_BINARY_EVICTED_FETCHING] = {
		[SFU_EVENT_FETCH_FAILED] = SFU_BINARY_EVICTED,
		[SFU_EVENT_FETCH_UNANSWERED] = SFU_BINARY_EVICTED,
		[SFU_EVENT_FETCH_DONE] = SFU_BINARY_EVICTED,
		[SFU_EVENT_INSTALL] = SFU_BINARY_RESIDENT_FETCHING,
		[SFU_EVENT_NO_ROOM] = SFU_BINARY_EVICTED_FETCHING,
		[SFU_EVENT_TABLE_GONE] = SFU_BINARY_FETCHING,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED_FETCHING,
	},
	[SFU_BINARY_PINNED_FETCHING] = {
		[SFU_EVENT_FETCH_FAILED] = SFU_BINARY_PINNED,
		[SFU_EVENT_FETCH_UNANSWERED] = SFU_BINARY_PINNED,
		[SFU_EVENT_FETCH_DONE] = SFU_BINARY_PINNED,
		[SFU_EVENT_PIN] = SFU_BINARY_PINNED_FETCHING,
		[SFU_EVENT_UNPIN] = SFU_BINARY_FETCHING,
	},
};
/* clang-format on */

enum sfu_binary_state sfu_state_next(enum sfu_binary_state state,
				     enum sfu_binary_event event)
{
	return transitions[state][event];
}

const char *sfu_state_name(enum sfu_binary_state state)
{
	static const char *const names[SFU_NR_BINARY_STATES] = {
		[SFU_BINARY_INVALID] = "invalid",
		[SFU_BINARY_NEW] = "new",
		[SFU_BINARY_NO_ANSWER] = "no_answer",
		[SFU_BINARY_NO_TABLE] = "no_table",
		[SFU_BINARY_OWN_TABLE] = "own_table",
		[SFU_BINARY_RESIDENT] = "resident",
		[SFU_BINARY_EVICTED] = "evicted",
		[SFU_BINARY_PINNED] = "pinned",
		[SFU_BINARY_FETCHING] = "fetching",
		[SFU_BINARY_RESIDENT_FETCHING] = "resident_fetching",
		[SFU_BINARY_EVICTED_FETCHING] = "evicted_fetching",
		[SFU_BINARY_PINNED_FETCHING] = "pinned_fetching",
	};

	return names[state];
}

bool sfu_state_needs_fetch(enum sfu_binary_state state,
			   struct sfu_fetch_conditions conditions)
{
	switch (state) {
	case SFU_BINARY_NEW:
		return true;
	case SFU_BINARY_NO_ANSWER:
		return conditions.daemon_attached;
	case SFU_BINARY_OWN_TABLE:
		return conditions.daemon_attached && conditions.fits;
	case SFU_BINARY_EVICTED:
		return conditions.wanted && conditions.fits;
	default:
		return false;
	}
}

enum sfu_end sfu_state_end_reason(enum sfu_binary_state state,
				  bool daemon_attached)
{
	switch (state) {
	case SFU_BINARY_NEW:
	case SFU_BINARY_FETCHING:
		return SFU_END_PENDING;
	case SFU_BINARY_NO_ANSWER:
		return daemon_attached ? SFU_END_PENDING : SFU_END_NO_TABLE;
	case SFU_BINARY_NO_TABLE:
		return SFU_END_NO_TABLE;
	default:
		/* A walk takes no lock, so it can miss a resident table too. */
		return SFU_END_EVICTED;
	}
}
