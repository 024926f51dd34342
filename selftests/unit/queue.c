// SPDX-License-Identifier: GPL-2.0-only
/* The order of sframed's queue, with a stand-in for the module. */
#include <sys/ioctl.h>

#include "helpers.h"

static int module_ioctl(int fd, unsigned long command, void *argument);
#define ioctl module_ioctl
#include "sframed/queue.c"

#define MANY 50000

static struct sfu_request2 offered;
static u64 first_live_id;

static int module_ioctl(int fd, unsigned long command, void *argument)
{
	const struct sfu_answer2 *answer = argument;

	if (command == SFU_IOC_ANSWER2) {
		errno = answer->answer.id < first_live_id ? ESTALE : ENOENT;
		return -1;
	}
	errno = EAGAIN;
	if (!offered.request.id)
		return -1;
	*(struct sfu_request2 *)argument = offered;
	offered.request.id = 0;
	return 0;
}

static void offer(u64 id, u64 account, u64 size, u32 flags)
{
	offered = (struct sfu_request2){
		{ .id = id, .flags = flags, .identity.size = size }, account
	};
	queue_take();
}

/* The id of the request that is served next, or 0. */
static u64 serve_next(enum stage stage, bool urgent)
{
	struct request *request = queue_peek(stage, urgent);
	u64 id = request ? request->file.id : 0;

	if (request) {
		queue_remove(request);
		request_free(request);
	}
	return id;
}

static struct account *offer_to_workers(u64 id, u64 account)
{
	struct request *request;

	offer(id, account, 0, 0);
	request = queue_peek(STAGE_LOOKUP, false);
	queue_remove(request);
	queue_add(request, STAGE_WORKER);
	return request->account;
}

TEST(accounts_take_turns_and_small_files_go_first)
{
	static const u64 order[] = { 3, 5, 2, 4, 1, 0 };
	size_t i;

	queue_init(0);
	offer(1, 1000, U64_MAX, 0);
	offer(2, 1000, 1 << 20, 0);
	offer(3, 1000, 100, 0);
	offer(4, 0, 1 << 22, 0);
	offer(5, 0, 1 << 21, 0);
	for (i = 0; i < ARRAY_SIZE(order); i++)
		EXPECT_EQ(order[i], serve_next(STAGE_LOOKUP, false));
}

TEST(a_request_that_comes_again_is_promoted)
{
	queue_init(0);
	offer(1, 0, 0, 0);
	offer(2, 0, 0, 0);
	offer(2, 0, 0, SFU_FILE_URGENT);
	offer(2, 0, 0, SFU_FILE_URGENT);
	EXPECT_EQ(2, serve_next(STAGE_LOOKUP, true));
	EXPECT_EQ(0, serve_next(STAGE_LOOKUP, true));
	EXPECT_EQ(1, serve_next(STAGE_LOOKUP, false));
	EXPECT_EQ(0, serve_next(STAGE_LOOKUP, false));
}

TEST(the_account_with_the_fewest_workers_gets_the_next)
{
	queue_init(0);
	offer_to_workers(1, 1001)->nr_unkillable = MAX_UNKILLABLE;
	offer_to_workers(2, 1002)->nr_workers = 2;
	offer_to_workers(3, 1003)->nr_workers = 1;
	offer_to_workers(4, 1004);
	EXPECT_EQ(4, serve_next(STAGE_WORKER, false));
	EXPECT_EQ(3, serve_next(STAGE_WORKER, false));
	EXPECT_EQ(2, serve_next(STAGE_WORKER, false));
	EXPECT_EQ(0, serve_next(STAGE_WORKER, false));
}

TEST(a_long_queue_loses_nothing_and_gives_its_memory_back)
{
	u64 id;

	queue_init(0);
	for (id = 1; id <= MANY; id++) {
		offer(id, id % 1000, 0, 0);
		queue_sweep();
	}
	for (id = 1; id <= MANY; id++)
		ASSERT_EQ(id, serve_next(STAGE_LOOKUP, false));
	EXPECT_EQ(NULL, last_chunk->previous);
	EXPECT_EQ(NULL, accounts);
}

TEST(stale_requests_do_not_pile_up)
{
	u64 id, nr_live = 0;

	queue_init(0);
	for (id = 1; id <= MANY; id++) {
		first_live_id = id > 100 ? id - 99 : 0;
		offer(id, 0, 0, 0);
		queue_sweep();
	}
	EXPECT_GT(2 * SWEEP_ABOVE, nr_requests);
	while ((id = serve_next(STAGE_LOOKUP, false)))
		nr_live += id >= first_live_id;
	EXPECT_EQ(100, nr_live);
}

TEST_HARNESS_MAIN
