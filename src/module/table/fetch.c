// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/slab.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/progress.h"
#include "compat/files.h"
#include "table/build.h"
#include "table/daemon.h"
#include "table/fetch.h"
#include "table/own_sframe.h"
#include "table/read_pool.h"
#include "table/resident.h"

/*
 * Keeps too small a budget from causing constant fetches. After a failure, the
 * delay doubles each time.
 */
#define RETRY_DELAY HZ
#define MAX_DOUBLINGS 6

struct fetch {
	struct sfu_file_read read; /* holds the account */
	struct sfu_daemon_request request; /* holds the binary and the files */
	struct list_head by_id; /* guarded by sfu_binaries_lock */
};

/* Guarded by sfu_binaries_lock. The numbers are also read without it. */
static LIST_HEAD(fetches_by_id);
static unsigned int nr_fetches;
static u64 last_id, oldest_id = U64_MAX;
static unsigned long changed_at;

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

unsigned long sfu_fetches_changed_at(void)
{
	return READ_ONCE(changed_at);
}

static void delay_retry(struct sfu_binary *binary, u64 account,
			unsigned long delay)
{
	WRITE_ONCE(binary->retry_account, account);
	WRITE_ONCE(binary->retry_at, jiffies + delay);
}

/* After a failure that one account could have caused, only that one waits. */
static void back_off(struct sfu_binary *binary, u64 account)
{
	if (binary->retry_account != account)
		binary->failures = 0;
	delay_retry(binary, account, RETRY_DELAY << binary->failures);
	binary->failures += binary->failures < MAX_DOUBLINGS;
}

static bool is_delayed(const struct sfu_binary *binary, u64 account)
{
	u64 delayed = READ_ONCE(binary->retry_account);

	return (delayed == SFU_NO_ACCOUNT || delayed == account) &&
	       time_before(jiffies, READ_ONCE(binary->retry_at));
}

bool sfu_fetch_is_needed(const struct sfu_binary *binary, u64 account)
{
	const u64 budget = sfu_budget_bytes();
	const struct sfu_fetch_conditions conditions = {
		.daemon_attached = sfu_daemon_is_attached(),
		.wanted = READ_ONCE(binary->wanted),
		.fits = budget && READ_ONCE(binary->table_bytes) <= budget,
	};

	return sfu_state_needs_fetch(READ_ONCE(binary->state), conditions) &&
	       !is_delayed(binary, account);
}

bool sfu_fetch_hurry(struct sfu_binary *binary)
{
	/* A fetch that has yet to start finds the bit for itself. */
	if (!test_bit(SFU_BINARY_URGENT, &binary->bits) &&
	    !test_and_set_bit(SFU_BINARY_URGENT, &binary->bits) &&
	    sfu_binary_is_fetching(binary))
		sfu_daemon_hurry(binary);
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
	WRITE_ONCE(changed_at, jiffies);
	fetch->read.account->nr_fetches += change;
}

/* Wakes the tasks that wait for @fetch. The caller frees it, after unlocking. */
static void end_fetch(struct fetch *fetch, enum sfu_binary_event outcome)
{
	struct sfu_binary *binary = fetch->request.binary;

	sfu_binary_event(binary, outcome);
	clear_bit(SFU_BINARY_URGENT, &binary->bits);
	if (outcome == SFU_EVENT_FETCH_DONE)
		binary->failures = 0;
	list_del(&fetch->by_id);
	count_fetch(fetch, -1);
	wake_up_all(&binary->fetched);
	sfu_progress_wake();
	sfu_binary_put(binary);
}

static void free_fetch(struct sfu_file_read *read, void (*put)(struct file *))
{
	struct fetch *fetch = container_of(read, struct fetch, read);

	if (fetch->request.file)
		put(fetch->request.file);
	if (fetch->request.mapped)
		put(fetch->request.mapped);
	sfu_account_put(read->account);
	kfree(fetch);
}

static void free_in_reader(struct sfu_file_read *read)
{
	free_fetch(read, sfu_fput_here);
}

static void free_at_once(struct sfu_file_read *read)
{
	free_fetch(read, fput);
}

/* The last close of a file may wait for its server, and sframed must not. */
static void free_later(struct fetch *fetch)
{
	fetch->read.run = free_in_reader;
	fetch->read.cancel = free_at_once;
	if (!sfu_read_pool_submit(&fetch->read))
		free_at_once(&fetch->read);
}

/*
 * With the opener's credentials, because FUSE and NFS may refuse any others. But
 * AppArmor may let the opener run a program that it does not let them read.
 */
static bool reopen_for_daemon(struct sfu_daemon_request *request)
{
	const int flags = O_RDONLY | O_LARGEFILE | O_NONBLOCK;
	const struct file *mapped = request->mapped;
	const struct cred *ours = override_creds(mapped->f_cred);
	struct file *file = dentry_open(&mapped->f_path, flags, mapped->f_cred);

	revert_creds(ours);
	if (file == ERR_PTR(-EACCES))
		file = dentry_open(&mapped->f_path, flags, current_cred());
	request->file = IS_ERR(file) ? NULL : file;
	return request->file;
}

static void end_with_error(struct fetch *fetch, enum sfu_error error)
{
	struct sfu_binary *binary = fetch->request.binary;

	strscpy(binary->reason, sfu_error_text(error), sizeof(binary->reason));
	back_off(binary, fetch->read.account->id);
	end_fetch(fetch,
		  error == SFU_ERR_NO_MEMORY || error == SFU_ERR_UNREADABLE ?
			  SFU_EVENT_FETCH_FAILED :
			  SFU_EVENT_FETCH_DONE);
}

static void run_read(struct sfu_file_read *read)
{
	struct fetch *fetch = container_of(read, struct fetch, read);
	struct sfu_daemon_request *request = &fetch->request;
	struct sfu_binary *binary = request->binary;
	enum sfu_error error = SFU_OK;
	bool ask, queued;

	sfu_binary_set_name(binary, request->mapped);
	if (request->mapped)
		error = sfu_own_sframe_read(binary, request->mapped,
					    read->account, &request->head_hash);
	/* With a budget of zero, no table that sframed could make would fit. */
	ask = !error && sfu_daemon_is_attached() && sfu_budget_bytes() &&
	      !sfu_state_is_pinned(READ_ONCE(binary->state));
	if (ask && request->mapped && !reopen_for_daemon(request))
		error = SFU_ERR_UNREADABLE;

	spin_lock(&sfu_binaries_lock);
	if (!error && !sfu_budget_bytes() && !sfu_binary_has_table(binary))
		sfu_binary_event(binary, SFU_EVENT_NO_ROOM);
	queued = !error && ask && sfu_daemon_queue(request);
	if (error)
		end_with_error(fetch, error);
	else if (!queued)
		end_fetch(fetch, SFU_EVENT_FETCH_UNANSWERED);
	spin_unlock(&sfu_binaries_lock);
	if (!queued)
		free_in_reader(read);
}

static void fail_unread(struct fetch *fetch)
{
	spin_lock(&sfu_binaries_lock);
	delay_retry(fetch->request.binary, fetch->read.account->id, RETRY_DELAY);
	end_fetch(fetch, SFU_EVENT_FETCH_FAILED);
	spin_unlock(&sfu_binaries_lock);
	free_at_once(&fetch->read);
}

static void cancel_read(struct sfu_file_read *read)
{
	sfu_count(requests_expired);
	fail_unread(container_of(read, struct fetch, read));
}

static void end_unanswered(struct sfu_daemon_request *request)
{
	struct fetch *fetch = container_of(request, struct fetch, request);

	spin_lock(&sfu_binaries_lock);
	end_fetch(fetch, SFU_EVENT_FETCH_UNANSWERED);
	spin_unlock(&sfu_binaries_lock);
	free_later(fetch);
}

static struct fetch *allocate_fetch(struct sfu_binary *binary,
				    struct file *mapped, u64 account_id)
{
	struct sfu_account *account = sfu_account_get(account_id);
	struct fetch *fetch =
		account ? kzalloc(sizeof(*fetch), GFP_KERNEL_ACCOUNT) : NULL;

	if (!fetch) {
		sfu_count(allocations_failed);
		sfu_account_put(account);
		return NULL;
	}
	fetch->read = (struct sfu_file_read){
		.run = run_read,
		.cancel = cancel_read,
		.account = account,
		.filesystem = mapped ? file_inode(mapped)->i_sb : NULL,
	};
	fetch->request = (struct sfu_daemon_request){
		.binary = binary,
		.account = account,
		.mapped = mapped ? get_file(mapped) : NULL,
		.unanswered = end_unanswered,
	};
	return fetch;
}

static bool begin_fetch(struct fetch *fetch)
{
	struct sfu_binary *binary = fetch->request.binary;
	struct sfu_account *account = fetch->read.account;

	if (!sfu_fetch_is_needed(binary, account->id))
		return false;
	WRITE_ONCE(binary->wanted, false);
	if (account->nr_fetches >= sfu_max_pending()) {
		sfu_count(requests_over_limit);
		pr_info_ratelimited(SFU_ACCOUNT_FORMAT
				    " has too many tables pending\n",
				    SFU_ACCOUNT_ARGUMENTS(account));
		delay_retry(binary, account->id, RETRY_DELAY);
		return false;
	}
	if (sfu_state_is_evicted(binary->state))
		delay_retry(binary, SFU_NO_ACCOUNT, RETRY_DELAY);
	WRITE_ONCE(last_id, last_id + 1);
	fetch->request.id = last_id;
	sfu_binary_hold(binary);
	list_add_tail(&fetch->by_id, &fetches_by_id);
	count_fetch(fetch, 1);
	sfu_binary_event(binary, SFU_EVENT_FETCH_START);
	return true;
}

void sfu_fetch_start(struct sfu_binary *binary, struct file *mapped, u64 account)
{
	struct fetch *fetch = allocate_fetch(binary, mapped, account);
	bool begun;

	if (!fetch)
		return;
	spin_lock(&sfu_binaries_lock);
	begun = begin_fetch(fetch);
	spin_unlock(&sfu_binaries_lock);
	if (!begun)
		free_at_once(&fetch->read);
	else if (!sfu_read_pool_submit(&fetch->read))
		fail_unread(fetch);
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

/* What sframed has answered, once the module has built the table. */
struct result {
	struct sfu_table_key key;
	struct sfu_resident *resident; /* NULL if no table came, or on an error */
	int err;
	bool temporary;
	const char *reason;
};

/* Returns the event that ends the fetch, or -ENOENT for an unknown digest. */
static int apply_table(struct sfu_daemon_request *request, struct result *result)
{
	struct sfu_binary *binary = request->binary;

	/* The next fetch sees the change, and has the file mapped anew. */
	if (!is_unchanged(request)) {
		sfu_binary_refuse(binary, "the file changed while it was read");
		back_off(binary, request->account->id);
		return SFU_EVENT_FETCH_FAILED;
	}
	if (!result->resident)
		return sfu_resident_share(binary, &result->key) ?
			       SFU_EVENT_FETCH_DONE :
			       -ENOENT;
	if (sfu_resident_install(binary, result->resident))
		sfu_count(tables_converted);
	result->resident = NULL;
	return SFU_EVENT_FETCH_DONE;
}

static int apply_result(struct sfu_daemon_request *request,
			struct result *result)
{
	struct sfu_binary *binary = request->binary;

	if (!result->err && (result->resident || result->key.findable))
		return apply_table(request, result);
	if (result->err == -EBADMSG)
		sfu_binary_refuse(binary, result->reason);
	else
		strscpy(binary->reason, result->reason, sizeof(binary->reason));
	if (result->temporary) {
		back_off(binary, request->account->id);
		return SFU_EVENT_FETCH_UNANSWERED;
	}
	/* With no .sframe of its own either, an evicted table cannot return. */
	if (!sfu_binary_has_table(binary) &&
	    !rcu_access_pointer(binary->mapped_sframe)) {
		WRITE_ONCE(binary->table_bytes, 0);
		sfu_binary_event(binary, SFU_EVENT_TABLE_GONE);
	}
	return SFU_EVENT_FETCH_DONE;
}

static void build_result(struct sfu_answer2 *answer, struct result *result)
{
	char *reason = answer->answer.reason;
	struct sfu_table *table;

	memset(result, 0, sizeof(*result));
	result->key.source = SFU_SOURCE_DAEMON;
	result->key.findable = !!(answer->flags & SFU_ANSWER_DIGEST);
	memcpy(result->key.digest, answer->digest, SFU_DIGEST_SIZE);
	result->temporary = answer->flags & SFU_ANSWER_TEMPORARY;
	result->reason = reason;
	reason[SFU_REASON_SIZE - 1] = '\0';
	result->err = sfu_build_table_from_user(&answer->answer.table, &table,
						reason);
	result->resident = sfu_resident_prepare(table, &result->key);
	if (table && !result->resident)
		result->err = -ENOMEM;
	/* Another user can cause a lack of memory, and it passes. */
	if (result->err == -ENOMEM) {
		sfu_count(allocations_failed);
		result->temporary = true;
		strscpy_pad(reason, sfu_error_text(SFU_ERR_NO_MEMORY),
			    SFU_REASON_SIZE);
	}
}

static int deliver_result(struct file *device, u64 id, struct result *result)
{
	struct sfu_daemon_request *request;
	struct fetch *fetch = NULL;
	int outcome;

	spin_lock(&sfu_binaries_lock);
	request = sfu_daemon_find(device, id);
	outcome = IS_ERR(request) ? PTR_ERR(request) :
				    apply_result(request, result);
	if (outcome >= 0) {
		fetch = container_of(request, struct fetch, request);
		sfu_daemon_dequeue(request);
		end_fetch(fetch, outcome);
	}
	spin_unlock(&sfu_binaries_lock);
	if (!fetch)
		return outcome;
	sfu_resident_enforce_budget();
	free_later(fetch);
	return result->err;
}

int sfu_fetch_answer(struct file *device, struct sfu_answer2 *answer)
{
	struct result result;
	int err;

	if (answer->reserved ||
	    answer->flags & ~(SFU_ANSWER_DIGEST | SFU_ANSWER_TEMPORARY))
		return -EINVAL;
	sfu_daemon_begin_answer();
	build_result(answer, &result);
	err = result.err;
	if (!err || err == -ENOMEM || err == -EBADMSG)
		err = deliver_result(device, answer->answer.id, &result);
	sfu_resident_discard(result.resident);
	sfu_daemon_end_answer();
	return err;
}

void sfu_fetch_forget_failures(void)
{
	struct sfu_binary *binary;
	unsigned long serial = 0;

	spin_lock(&sfu_binaries_lock);
	while ((binary = sfu_binary_after(serial))) {
		serial = binary->serial;
		binary->failures = 0;
		WRITE_ONCE(binary->retry_at, jiffies);
		if (binary->state == SFU_BINARY_NO_TABLE ||
		    (binary->state == SFU_BINARY_RESIDENT &&
		     binary->source == SFU_SOURCE_NATIVE))
			sfu_binary_event(binary, SFU_EVENT_ASK_AGAIN);
		cond_resched_lock(&sfu_binaries_lock);
	}
	spin_unlock(&sfu_binaries_lock);
}
