// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/slab.h>

#include "budget.h"
#include "load.h"
#include "native.h"
#include "request.h"
#include "stats.h"
#include "wait.h"

#define MAX_LOADS_PER_ACCOUNT 8192
/* Keeps a budget that is too small from turning into constant reloading. */
#define RETRY_DELAY HZ

/* Guarded by sfu_files_lock; the numbers are also read without it. */
static LIST_HEAD(loads_by_id);
static unsigned int nr_loads, account_loads[SFU_NR_ACCOUNTS];
static u64 last_id, oldest_id = U64_MAX;

unsigned int sfu_loads_count(void)
{
	return READ_ONCE(nr_loads);
}

u64 sfu_loads_last_id(void)
{
	return READ_ONCE(last_id);
}

bool sfu_loads_done_up_to(u64 id)
{
	return READ_ONCE(oldest_id) > id;
}

static bool is_delayed(const struct sfu_file *file, uid_t user)
{
	unsigned long retry_at = READ_ONCE(file->retry_at);
	uid_t delayed = READ_ONCE(file->retry_user);

	return (delayed == SFU_NO_USER || delayed == user) &&
	       time_in_range_open(jiffies, retry_at - RETRY_DELAY, retry_at);
}

bool sfu_load_is_needed(const struct sfu_file *file, uid_t user)
{
	if (file->source == SFU_SOURCE_LOADED || READ_ONCE(file->loading) ||
	    READ_ONCE(file->table_bytes) > sfu_budget_total() ||
	    is_delayed(file, user))
		return false;
	if (file->table_bytes && !sfu_file_has_table(file))
		return READ_ONCE(file->wanted);
	return !file->is_read ||
	       (!file->has_verdict && sfu_daemon_is_attached());
}

/* A failure that a user could have brought about delays that user alone. */
static void delay_retry(struct sfu_file *file, uid_t user)
{
	WRITE_ONCE(file->retry_user, user);
	WRITE_ONCE(file->retry_at, jiffies + RETRY_DELAY);
}

void sfu_load_pause(struct sfu_file *file)
{
	delay_retry(file, SFU_NO_USER);
}

static void count_load(struct sfu_pending *load, int change)
{
	struct sfu_pending *oldest =
		list_first_entry_or_null(&loads_by_id, typeof(*load), by_id);

	WRITE_ONCE(oldest_id, oldest ? oldest->id : U64_MAX);
	WRITE_ONCE(nr_loads, nr_loads + change);
	account_loads[sfu_account(load->job.mapper)] += change;
	WRITE_ONCE(load->file->loading, change > 0);
	sfu_file_update_missing(load->file);
}

void sfu_load_finish(struct sfu_pending *load)
{
	lockdep_assert_held(&sfu_files_lock);
	list_del(&load->by_id);
	count_load(load, -1);
	sfu_file_put(load->file);
	if (load->mapped)
		fput(load->mapped);
	if (load->reopened)
		fput(load->reopened);
	kfree(load);
	sfu_wait_wake();
}

/* With the mapper's credentials, which is what FUSE and NFS insist on. */
static int reopen(struct sfu_pending *load)
{
	struct file *file = dentry_open(&load->mapped->f_path,
					O_RDONLY | O_LARGEFILE | O_NONBLOCK,
					load->mapped->f_cred);

	if (IS_ERR(file))
		return PTR_ERR(file);
	load->reopened = file;
	return 0;
}

static bool is_transient(enum sfu_error error)
{
	return error == SFU_ERR_NO_MEMORY || error == SFU_ERR_UNREADABLE;
}

static void run(struct sfu_job *job)
{
	struct sfu_pending *load = container_of(job, typeof(*load), job);
	bool ask = sfu_daemon_is_attached() && sfu_budget_total();
	struct sfu_file *file = load->file;
	enum sfu_error error = SFU_OK;

	sfu_file_name(file, load->mapped);
	if (load->mapped) {
		error = sfu_native_load(file, load->mapped, &load->head_hash);
		if (!error && ask && reopen(load))
			error = SFU_ERR_UNREADABLE;
	}

	mutex_lock(&sfu_files_lock);
	file->is_read = !is_transient(error);
	/* Unless it cannot be helped, the file stays without a verdict. */
	file->has_verdict = error && file->is_read;
	if (error) {
		strscpy(file->reason, sfu_error_text(error),
			sizeof(file->reason));
		delay_retry(file, job->mapper);
	} else if (!sfu_budget_total() && !file->table_bytes) {
		/* Whatever its size, there is no room for it. */
		WRITE_ONCE(file->table_bytes, 1);
	}
	if (error || !ask || !sfu_request_queue(load))
		sfu_load_finish(load);
	mutex_unlock(&sfu_files_lock);
}

static void abandon(struct sfu_job *job)
{
	struct sfu_pending *load = container_of(job, typeof(*load), job);

	mutex_lock(&sfu_files_lock);
	delay_retry(load->file, job->mapper);
	sfu_load_finish(load);
	mutex_unlock(&sfu_files_lock);
}

static bool submit(struct sfu_file *file, struct file *mapped)
{
	uid_t mapper = sfu_mapper(mapped);
	struct sfu_pending *load;

	if (account_loads[sfu_account(mapper)] >= MAX_LOADS_PER_ACCOUNT) {
		sfu_count(requests_over_limit);
		pr_info_ratelimited("user %u has too many tables pending\n",
				    mapper);
		return false;
	}
	load = kzalloc(sizeof(*load), GFP_KERNEL);
	if (!load) {
		sfu_count(allocations_failed);
		return false;
	}
	load->job = (struct sfu_job){
		.run = run,
		.abandon = abandon,
		.owner = file->owner,
		.mapper = mapper,
		.filesystem = mapped ? file_inode(mapped)->i_sb : NULL,
	};
	WRITE_ONCE(last_id, last_id + 1);
	load->id = last_id;
	load->file = file;
	sfu_file_hold(file);
	load->mapped = mapped ? get_file(mapped) : NULL;
	list_add_tail(&load->by_id, &loads_by_id);
	count_load(load, 1);
	if (sfu_job_submit(&load->job))
		return true;
	sfu_load_finish(load);
	return false;
}

void sfu_load_start(struct sfu_file *file, struct file *mapped)
{
	mutex_lock(&sfu_files_lock);
	if (sfu_load_is_needed(file, sfu_mapper(mapped))) {
		bool reload = file->table_bytes && !sfu_file_has_table(file);

		WRITE_ONCE(file->wanted, false);
		if (!submit(file, mapped))
			delay_retry(file, sfu_mapper(mapped));
		else if (reload)
			sfu_load_pause(file);
	}
	mutex_unlock(&sfu_files_lock);
}
