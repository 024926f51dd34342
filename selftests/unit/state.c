// SPDX-License-Identifier: GPL-2.0-only
/* The states of a binary's table, which need no kernel. */
#include <kselftest_harness.h>

#include "../../src/module/table/state.h"

#define STATE(name) SFU_BINARY_##name
#define EVENT(name) SFU_EVENT_##name

/* The state after these events. SFU_BINARY_INVALID, once reached, stays. */
#define AFTER(state, ...) \
	after(state,      \
	      (enum sfu_binary_event[]){ __VA_ARGS__, SFU_NR_BINARY_EVENTS })

#define for_each_state(state) \
	for (state = STATE(NEW); state < SFU_NR_BINARY_STATES; state++)

static const struct sfu_fetch_conditions with_daemon = { .daemon_attached = true,
							 .fits = true };
static const struct sfu_fetch_conditions without_daemon = { .fits = true };
static const struct sfu_fetch_conditions everything = { true, true, true };

static enum sfu_binary_state after(enum sfu_binary_state state,
				   const enum sfu_binary_event *event)
{
	for (; *event != SFU_NR_BINARY_EVENTS; event++)
		state = sfu_state_next(state, *event);
	return state;
}

static bool ends_fetch(enum sfu_binary_event event)
{
	return event == EVENT(FETCH_FAILED) ||
	       event == EVENT(FETCH_UNANSWERED) || event == EVENT(FETCH_DONE);
}

TEST(a_new_binary_is_fetched_once)
{
	enum sfu_binary_state state = STATE(NEW);

	EXPECT_TRUE(sfu_state_needs_fetch(state, without_daemon));
	EXPECT_EQ(SFU_END_PENDING, sfu_state_end_reason(state, false));
	state = AFTER(state, EVENT(FETCH_START));
	EXPECT_FALSE(sfu_state_needs_fetch(state, everything));
	EXPECT_EQ(SFU_END_PENDING, sfu_state_end_reason(state, false));
	state = AFTER(state, EVENT(INSTALL), EVENT(FETCH_DONE));
	EXPECT_EQ(STATE(RESIDENT), state);
	EXPECT_FALSE(sfu_state_needs_fetch(state, everything));
}

TEST(a_failed_read_is_tried_again)
{
	enum sfu_binary_state state =
		AFTER(STATE(NEW), EVENT(FETCH_START), EVENT(FETCH_FAILED));

	EXPECT_TRUE(sfu_state_needs_fetch(state, without_daemon));
	EXPECT_EQ(SFU_END_PENDING, sfu_state_end_reason(state, false));
}

TEST(an_unanswered_binary_is_fetched_when_there_is_a_daemon)
{
	enum sfu_binary_state state =
		AFTER(STATE(NEW), EVENT(FETCH_START), EVENT(FETCH_UNANSWERED));

	EXPECT_FALSE(sfu_state_needs_fetch(state, without_daemon));
	EXPECT_EQ(SFU_END_NO_TABLE, sfu_state_end_reason(state, false));
	EXPECT_TRUE(sfu_state_needs_fetch(state, with_daemon));
	EXPECT_EQ(SFU_END_PENDING, sfu_state_end_reason(state, true));
}

TEST(an_answer_without_a_table_stands)
{
	enum sfu_binary_state state = AFTER(STATE(NEW), EVENT(FETCH_START),
					    EVENT(TABLE_GONE),
					    EVENT(FETCH_DONE));

	EXPECT_FALSE(sfu_state_needs_fetch(state, everything));
	EXPECT_EQ(SFU_END_NO_TABLE, sfu_state_end_reason(state, true));
}

TEST(a_new_daemon_is_asked_again)
{
	EXPECT_TRUE(sfu_state_needs_fetch(
		AFTER(STATE(NO_TABLE), EVENT(ASK_AGAIN)), with_daemon));
	EXPECT_EQ(STATE(OWN_TABLE), AFTER(STATE(RESIDENT), EVENT(ASK_AGAIN)));
}

TEST(the_daemon_replaces_a_files_own_table)
{
	enum sfu_binary_state state = AFTER(STATE(NEW), EVENT(FETCH_START),
					    EVENT(INSTALL),
					    EVENT(FETCH_UNANSWERED));

	EXPECT_FALSE(sfu_state_needs_fetch(state, without_daemon));
	EXPECT_TRUE(sfu_state_needs_fetch(state, with_daemon));
	EXPECT_EQ(STATE(RESIDENT), AFTER(state, EVENT(FETCH_START),
					 EVENT(INSTALL), EVENT(FETCH_DONE)));
	/* If it has none, the file's own stays, and is not asked about again. */
	EXPECT_EQ(STATE(RESIDENT),
		  AFTER(state, EVENT(FETCH_START), EVENT(FETCH_DONE)));
}

TEST(an_evicted_table_returns_if_it_is_wanted_and_fits)
{
	enum sfu_binary_state state = AFTER(STATE(RESIDENT), EVENT(NO_ROOM));
	struct sfu_fetch_conditions conditions = with_daemon;

	EXPECT_EQ(SFU_END_EVICTED, sfu_state_end_reason(state, true));
	EXPECT_FALSE(sfu_state_needs_fetch(state, conditions));
	conditions.wanted = true;
	EXPECT_TRUE(sfu_state_needs_fetch(state, conditions));
	conditions.fits = false;
	EXPECT_FALSE(sfu_state_needs_fetch(state, conditions));

	state = AFTER(state, EVENT(FETCH_START));
	EXPECT_EQ(STATE(RESIDENT),
		  AFTER(state, EVENT(INSTALL), EVENT(FETCH_DONE)));
	EXPECT_EQ(STATE(EVICTED), AFTER(state, EVENT(FETCH_FAILED)));
	EXPECT_EQ(STATE(EVICTED), AFTER(state, EVENT(FETCH_UNANSWERED)));
	EXPECT_EQ(STATE(NO_TABLE),
		  AFTER(state, EVENT(TABLE_GONE), EVENT(FETCH_DONE)));
}

TEST(a_table_can_lose_its_room_during_its_fetch)
{
	enum sfu_binary_state state = AFTER(STATE(NEW), EVENT(FETCH_START));

	EXPECT_EQ(STATE(EVICTED),
		  AFTER(state, EVENT(NO_ROOM), EVENT(FETCH_UNANSWERED)));
	EXPECT_EQ(STATE(EVICTED), AFTER(state, EVENT(INSTALL), EVENT(NO_ROOM),
					EVENT(FETCH_DONE)));
	EXPECT_EQ(STATE(RESIDENT), AFTER(state, EVENT(INSTALL), EVENT(NO_ROOM),
					 EVENT(INSTALL), EVENT(FETCH_DONE)));
}

TEST(a_table_can_be_pinned_in_any_state_and_stays_until_unpinned)
{
	enum sfu_binary_state state, pinned, next;
	enum sfu_binary_event event;

	for_each_state(state) {
		pinned = AFTER(state, EVENT(PIN));
		ASSERT_TRUE(sfu_state_is_pinned(pinned));
		EXPECT_FALSE(sfu_state_needs_fetch(pinned, everything));
		for (event = 0; event < SFU_NR_BINARY_EVENTS; event++) {
			next = AFTER(pinned, event);
			EXPECT_TRUE(next == STATE(INVALID) ||
				    sfu_state_is_pinned(next) ==
					    (event != EVENT(UNPIN)));
		}
		/* Then the binary gets the table that it would have had. */
		EXPECT_EQ(sfu_state_is_fetching(state) ? STATE(FETCHING) :
							 STATE(NEW),
			  AFTER(pinned, EVENT(UNPIN)));
	}
}

/* A task waits while a binary is fetching, so a lost end would stall it. */
TEST(a_binary_is_fetching_exactly_from_start_to_end)
{
	enum sfu_binary_state state, next;
	enum sfu_binary_event event;
	bool fetching;

	for_each_state(state) {
		fetching = sfu_state_is_fetching(state);
		for (event = 0; event < SFU_NR_BINARY_EVENTS; event++) {
			next = AFTER(state, event);
			if (event == EVENT(FETCH_START))
				EXPECT_EQ(sfu_state_needs_fetch(state,
								everything),
					  next != STATE(INVALID));
			if (ends_fetch(event))
				EXPECT_EQ(fetching, next != STATE(INVALID));
			if (next != STATE(INVALID))
				EXPECT_EQ(event == EVENT(FETCH_START) ||
						  (fetching &&
						   !ends_fetch(event)),
					  sfu_state_is_fetching(next));
		}
	}
}

TEST(every_state_can_be_reached)
{
	bool reached[SFU_NR_BINARY_STATES] = { [STATE(NEW)] = true };
	enum sfu_binary_state state;
	enum sfu_binary_event event;
	int round;

	for (round = 0; round < SFU_NR_BINARY_STATES; round++)
		for_each_state(state)
			for (event = 0; event < SFU_NR_BINARY_EVENTS; event++)
				reached[AFTER(state, event)] |= reached[state];
	for_each_state(state)
		EXPECT_TRUE(reached[state]);
}

TEST_HARNESS_MAIN
