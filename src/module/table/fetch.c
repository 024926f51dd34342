// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/progress.h"
#include "base/quota.h"
#include "table/build.h"
#include "table/daemon.h"
#include "table/fetch.h"
#include "table/own_sframe.h"
#include "table/read_pool.h"
#include "table/resident.h"

/* Keeps a failing read, or too small a budget, from causing constant fetches. */
#define RETRY_DELAY HZ

struct fetch {
	struct sfu_file_read read;
	struct sfu_daemon_request request; /* has the id and the binary */
	struct file *mapped; /* NULL for the vDSO */
	struct list_head by_id; /* guarded by sfu_binaries_lock */
};

/* Guarded by sfu_binaries_lock. The numbers are also read without it. */
static LIST_HEAD(fetches_by_id);
static unsigned int nr_fetches, user_fetches[SFU_NR_QUOTAS];
static u64 last_id, oldest_id = U64_MAX;

unsigned int sfu_fetches_count(void)
{
	return READ_ONCE(nr_fetches);
}

u64 sfu_fetches_last_id(void)
{
	return READ_ONCE(last_id);
}

bool sfu_fetches_done_up_to(u64 id)
{
	return READ_ONCE(oldest_id) > id;
}

/*
 * After a failure that @user could have caused, only that user has to wait.
 * SFU_NO_USER delays everyone.
 */
static void delay_retry(struct sfu_binary *binary, uid_t user)
{
	WRITE_ONCE(binary->retry_user, user);
	WRITE_ONCE(binary->retry_at, jiffies + RETRY_DELAY);
}

static bool is_delayed(const struct sfu_binary *binary, uid_t user)
{
	unsigned long retry_at = READ_ONCE(binary->retry_at);
	uid_t delayed = READ_ONCE(binary->retry_user);

	return (delayed == SFU_NO_USER || delayed == user) &&
	       time_in_range_open(jiffies, retry_at - RETRY_DELAY, retry_at);
}

bool sfu_fetch_is_needed(const struct sfu_binary *binary, uid_t user)
{
	const u64 budget = sfu_budget_bytes();
	const struct sfu_fetch_conditions conditions = {
		.daemon_attached = sfu_daemon_is_attached(),
		.wanted = READ_ONCE(binary->wanted),
		.fits = budget && READ_ONCE(binary->table_bytes) <= budget,
	};

	return sfu_state_needs_fetch(READ_ONCE(binary->state), conditions) &&
	       !is_delayed(binary, user);
}

bool sfu_fetch_hurry(struct sfu_binary *binary)
{
	return sfu_binary_is_fetching(binary);
}

enum sfu_end sfu_fetch_end_reason(const struct sfu_binary *binary)
{
	return sfu_state_end_reason(READ_ONCE(binary->state),
				    sfu_daemon_is_attached());
}

static void count_fetch(const struct fetch *fetch, int change)
{
	const struct fetch *oldest =
		list_first_entry_or_null(&fetches_by_id, struct fetch, by_id);

	WRITE_ONCE(oldest_id, oldest ? oldest->request.id : U64_MAX);
	WRITE_ONCE(nr_fetches, nr_fetches + change);
	user_fetches[sfu_quota_index(fetch->read.opener)] += change;
}

/* Frees @fetch, and wakes the tasks that wait for it. */
static void end_fetch(struct fetch *fetch, enum sfu_binary_event outcome)
{
	sfu_binary_event(fetch->request.binary, outcome);
	list_del(&fetch->by_id);
	count_fetch(fetch, -1);
	sfu_binary_put(fetch->request.binary);
	if (fetch->mapped)
		fput(fetch->mapped);
	if (fetch->request.file)
		fput(fetch->request.file);
	kfree(fetch);
	sfu_progress_wake();
}

/* With the opener's credentials, because FUSE and NFS may refuse any others. */
static int reopen_for_daemon(struct fetch *fetch)
{
	struct file *file = dentry_open(&fetch->mapped->f_path,
					O_RDONLY | O_LARGEFILE | O_NONBLOCK,
					fetch->mapped->f_cred);

	if (IS_ERR(file))
		return PTR_ERR(file);
	fetch->request.file = file;
	return 0;
}

static void end_with_error(struct fetch *fetch, enum sfu_error error)
{
	bool temporary = error == SFU_ERR_NO_MEMORY ||
			 error == SFU_ERR_UNREADABLE;
	struct sfu_binary *binary = fetch->request.binary;

	strscpy(binary->reason, sfu_error_text(error), sizeof(binary->reason));
	delay_retry(binary, fetch->read.opener);
	end_fetch(fetch,
		  temporary ? SFU_EVENT_FETCH_FAILED : SFU_EVENT_FETCH_DONE);
}

static void run_read(struct sfu_file_read *read)
{
	struct fetch *fetch = container_of(read, struct fetch, read);
	bool ask = sfu_daemon_is_attached() && sfu_budget_bytes();
	struct sfu_binary *binary = fetch->request.binary;
	enum sfu_error error = SFU_OK;

	sfu_binary_set_name(binary, fetch->mapped);
	if (fetch->mapped) {
		error = sfu_own_sframe_read(binary, fetch->mapped,
					    &fetch->request.head_hash);
		if (!error && ask && reopen_for_daemon(fetch))
			error = SFU_ERR_UNREADABLE;
	}

	mutex_lock(&sfu_binaries_lock);
	/* With a budget of zero, no table that sframed could make would fit. */
	if (!error && !sfu_budget_bytes() && !sfu_binary_has_table(binary))
		sfu_binary_event(binary, SFU_EVENT_NO_ROOM);
	if (error)
		end_with_error(fetch, error);
	else if (!ask || !sfu_daemon_queue(&fetch->request))
		end_fetch(fetch, SFU_EVENT_FETCH_UNANSWERED);
	mutex_unlock(&sfu_binaries_lock);
}

static void cancel_read(struct sfu_file_read *read)
{
	struct fetch *fetch = container_of(read, struct fetch, read);

	mutex_lock(&sfu_binaries_lock);
	delay_retry(fetch->request.binary, read->opener);
	end_fetch(fetch, SFU_EVENT_FETCH_FAILED);
	mutex_unlock(&sfu_binaries_lock);
}

static void end_unanswered(struct sfu_daemon_request *request)
{
	end_fetch(container_of(request, struct fetch, request),
		  SFU_EVENT_FETCH_UNANSWERED);
}

static bool submit_fetch(struct sfu_binary *binary, struct file *mapped)
{
	const struct super_block *sb = mapped ? file_inode(mapped)->i_sb : NULL;
	uid_t opener = sfu_opener(mapped);
	struct fetch *fetch;

	if (user_fetches[sfu_quota_index(opener)] >= sfu_max_pending()) {
		sfu_count(requests_over_limit);
		pr_info_ratelimited("user %u has too many tables pending\n",
				    opener);
		return false;
	}
	fetch = kzalloc(sizeof(*fetch), GFP_KERNEL);
	if (!fetch) {
		sfu_count(allocations_failed);
		return false;
	}
	WRITE_ONCE(last_id, last_id + 1);
	fetch->read = (struct sfu_file_read){
		.run = run_read,
		.cancel = cancel_read,
		.owner = binary->owner,
		.opener = opener,
		.filesystem = sb,
	};
	fetch->request = (struct sfu_daemon_request){
		.id = last_id,
		.binary = binary,
		.sb = sb,
		.unanswered = end_unanswered,
	};
	sfu_binary_hold(binary);
	fetch->mapped = mapped ? get_file(mapped) : NULL;
	list_add_tail(&fetch->by_id, &fetches_by_id);
	count_fetch(fetch, 1);
	sfu_binary_event(binary, SFU_EVENT_FETCH_START);
	if (sfu_read_pool_submit(&fetch->read))
		return true;
	end_fetch(fetch, SFU_EVENT_FETCH_FAILED);
	return false;
}

void sfu_fetch_start(struct sfu_binary *binary, struct file *mapped)
{
	mutex_lock(&sfu_binaries_lock);
	if (sfu_fetch_is_needed(binary, sfu_opener(mapped))) {
		bool was_evicted = sfu_state_is_evicted(binary->state);

		WRITE_ONCE(binary->wanted, false);
		if (!submit_fetch(binary, mapped))
			delay_retry(binary, sfu_opener(mapped));
		else if (was_evicted)
			delay_retry(binary, SFU_NO_USER);
	}
	mutex_unlock(&sfu_binaries_lock);
}

/*
 * Did sframed read the version of the file that the binary stands for? ctime is
 * left out, because deleting a running program changes it. On overlayfs, the path
 * leads to another inode once the file has been copied up.
 */
static bool is_unchanged(const struct sfu_daemon_request *request)
{
	struct sfu_binary_key now;

	if (!request->file)
		return true;
	sfu_binary_key_of(d_real_inode(request->file->f_path.dentry), &now);
	now.ctime_ns = request->binary->key.ctime_ns;
	return !memcmp(&now, &request->binary->key, sizeof(now));
}

/* @err is from building @table. Returns the event that ends the fetch. */
static enum sfu_binary_event apply_answer(struct sfu_daemon_request *request,
					  struct sfu_table *table, int err,
					  const char *reason)
{
	struct sfu_binary *binary = request->binary;

	/* Another user can cause a lack of memory, and it passes, so retry. */
	if (err == -ENOMEM) {
		sfu_count(allocations_failed);
		delay_retry(binary, SFU_NO_USER);
		return SFU_EVENT_FETCH_UNANSWERED;
	}
	if (table && is_unchanged(request)) {
		if (sfu_resident_install(binary, table, SFU_SOURCE_DAEMON))
			sfu_count(tables_converted);
		return SFU_EVENT_FETCH_DONE;
	}
	if (table) {
		sfu_table_free(table);
		sfu_binary_refuse(binary, "the file changed while it was read");
	} else if (err) {
		sfu_binary_refuse(binary, reason);
	} else {
		strscpy(binary->reason, reason, sizeof(binary->reason));
	}
	/* With no .sframe of its own either, an evicted table cannot return. */
	if (!sfu_binary_has_table(binary) &&
	    !rcu_access_pointer(binary->mapped_sframe)) {
		WRITE_ONCE(binary->table_bytes, 0);
		sfu_binary_event(binary, SFU_EVENT_TABLE_GONE);
	}
	return SFU_EVENT_FETCH_DONE;
}

int sfu_fetch_answer(struct file *device, struct sfu_answer *answer)
{
	struct sfu_daemon_request *request;
	struct sfu_table *table;
	int err;

	answer->reason[SFU_REASON_SIZE - 1] = '\0';
	err = sfu_build_table_from_user(&answer->table, &table, answer->reason);
	if (err == -ENOMEM)
		strscpy_pad(answer->reason, sfu_error_text(SFU_ERR_NO_MEMORY),
			    SFU_REASON_SIZE);
	else if (err && err != -EBADMSG)
		return err;

	mutex_lock(&sfu_binaries_lock);
	request = sfu_daemon_dequeue(device, answer->id);
	if (IS_ERR(request)) {
		sfu_table_free(table);
		err = PTR_ERR(request);
	} else {
		end_fetch(container_of(request, struct fetch, request),
			  apply_answer(request, table, err, answer->reason));
	}
	mutex_unlock(&sfu_binaries_lock);
	return err;
}
