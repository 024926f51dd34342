// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/hashtable.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "budget.h"
#include "demand.h"
#include "request.h"
#include "stats.h"
#include "track.h"
#include "wait.h"

/* A request expires when the daemon has been silent this long, or it is old. */
#define MAX_SILENCE (20 * HZ)
#define MAX_AGE (300 * HZ)
#define MAX_TAKEN_PER_USER 4

static DECLARE_WAIT_QUEUE_HEAD(daemon_wait);

/* Guarded by sfu_files_lock; the first three are also read without it. */
static struct file *daemon;
static pid_t daemon_tgid;
static LIST_HEAD(requests);
static unsigned int account_taken[SFU_NR_ACCOUNTS];
static unsigned long daemon_seen_at;
static bool some_expired;

bool sfu_daemon_is_attached(void)
{
	return READ_ONCE(daemon);
}

bool sfu_daemon_has_requests(void)
{
	return !list_empty(&requests);
}

bool sfu_daemon_is_current(void)
{
	return current->tgid == READ_ONCE(daemon_tgid);
}

bool sfu_request_queue(struct sfu_pending *load)
{
	lockdep_assert_held(&sfu_files_lock);
	if (!daemon)
		return false;
	load->asked_at = jiffies;
	list_add_tail(&load->request, &requests);
	wake_up_interruptible(&daemon_wait);
	return true;
}

static void finish(struct sfu_pending *load)
{
	if (load->taken)
		account_taken[sfu_account(load->file->owner)]--;
	list_del(&load->request);
	wake_up_interruptible(&daemon_wait);
	sfu_load_finish(load);
}

int sfu_daemon_attach(struct file *handle)
{
	int err = -EBUSY;

	mutex_lock(&sfu_files_lock);
	if (!daemon) {
		WRITE_ONCE(daemon, handle);
		WRITE_ONCE(daemon_tgid, current->tgid);
		err = 0;
	}
	mutex_unlock(&sfu_files_lock);
	if (!err) {
		sfu_track_revisit_all();
		sfu_wait_resume();
	}
	return err;
}

void sfu_daemon_detach(struct file *handle)
{
	struct sfu_pending *load, *next;

	mutex_lock(&sfu_files_lock);
	if (daemon == handle) {
		WRITE_ONCE(daemon, NULL);
		WRITE_ONCE(daemon_tgid, 0);
		list_for_each_entry_safe(load, next, &requests, request)
			finish(load);
		sfu_wait_resume();
	}
	mutex_unlock(&sfu_files_lock);
}

static bool has_expired(const struct sfu_pending *load)
{
	return time_after(jiffies, load->asked_at + MAX_AGE) ||
	       (!load->taken &&
		time_after(jiffies, load->asked_at + MAX_SILENCE) &&
		time_after(jiffies, daemon_seen_at + MAX_SILENCE));
}

void sfu_requests_expire(bool all)
{
	struct sfu_pending *load, *next;

	mutex_lock(&sfu_files_lock);
	list_for_each_entry_safe(load, next, &requests, request) {
		if (has_expired(load)) {
			sfu_count(requests_expired);
			some_expired = true;
			finish(load);
		} else if (all || atomic_read(&load->file->users) == 1) {
			/* Nobody maps it any more: let its mount go. */
			finish(load);
		}
	}
	mutex_unlock(&sfu_files_lock);
}

/* Users take turns, and small files go first since they are quickly done. */
static bool goes_before(const struct sfu_pending *a, const struct sfu_pending *b)
{
	unsigned int a_taken = account_taken[sfu_account(a->file->owner)];
	unsigned int b_taken = account_taken[sfu_account(b->file->owner)];

	if (a_taken != b_taken)
		return a_taken < b_taken;
	return a->file->owner == b->file->owner &&
	       a->file->key.size < b->file->key.size;
}

static struct sfu_pending *next_request(void)
{
	struct sfu_pending *load, *best = NULL;

	list_for_each_entry(load, &requests, request) {
		unsigned int account = sfu_account(load->file->owner);

		if (!load->taken && (!best || goes_before(load, best)) &&
		    (!account || account_taken[account] < MAX_TAKEN_PER_USER))
			best = load;
	}
	return best;
}

__poll_t sfu_request_poll(struct file *handle, poll_table *wait)
{
	bool ready;

	poll_wait(handle, &daemon_wait, wait);
	mutex_lock(&sfu_files_lock);
	ready = daemon == handle && (some_expired || next_request());
	mutex_unlock(&sfu_files_lock);
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

static void describe(const struct sfu_pending *load, struct sfu_request *request)
{
	const struct sfu_file *file = load->file;

	*request = (struct sfu_request){
		.id = load->id,
		.flags = file->flags,
		.owner = file->owner,
		.identity = { .filesystem_magic = file->key.magic,
			      .device = file->key.device,
			      .inode = file->key.number,
			      .size = file->key.size,
			      .mtime_ns = file->key.mtime_ns,
			      .ctime_ns = file->key.ctime_ns,
			      .generation = file->key.generation,
			      .head_hash = load->head_hash },
	};
	if (load->mapped)
		export_uuid(request->identity.filesystem_uuid,
			    &file_inode(load->mapped)->i_sb->s_uuid);
	strscpy(request->name, file->name ?: "", sizeof(request->name));
}

int sfu_request_take(struct file *handle, struct sfu_request *request)
{
	struct sfu_pending *best;
	bool ask_again;

	mutex_lock(&sfu_files_lock);
	if (daemon != handle) {
		mutex_unlock(&sfu_files_lock);
		return -ENOTCONN;
	}
	daemon_seen_at = jiffies;
	ask_again = some_expired;
	some_expired = false;
	best = next_request();
	if (best) {
		best->taken = true;
		account_taken[sfu_account(best->file->owner)]++;
		describe(best, request);
	}
	mutex_unlock(&sfu_files_lock);
	if (ask_again)
		sfu_track_revisit_all();
	return best ? 0 : -EAGAIN;
}

static struct sfu_pending *find_taken(struct file *handle, u64 id)
{
	struct sfu_pending *load;

	lockdep_assert_held(&sfu_files_lock);
	if (daemon != handle)
		return ERR_PTR(-ENOTCONN);
	list_for_each_entry(load, &requests, request)
		if (load->id == id && load->taken)
			return load;
	return ERR_PTR(-ESTALE);
}

int sfu_request_open(struct file *handle, u64 id)
{
	struct sfu_pending *load;
	int fd;

	mutex_lock(&sfu_files_lock);
	load = find_taken(handle, id);
	if (IS_ERR(load))
		fd = PTR_ERR(load);
	else
		fd = load->reopened ? get_unused_fd_flags(O_CLOEXEC) : -ENOENT;
	if (fd >= 0)
		fd_install(fd, get_file(load->reopened));
	mutex_unlock(&sfu_files_lock);
	return fd;
}

/* Leaves *@table NULL if @data has none. Explains a refusal in @reason. */
static int build(const struct sfu_table_data *data, struct sfu_table **table,
		 char *reason)
{
	struct sfu_segment *code;
	enum sfu_error error;
	void *bytes;

	BUILD_BUG_ON(sizeof(*code) != sizeof(struct sfu_code_segment));
	*table = NULL;
	if (data->reserved || data->nr_segments > SFU_MAX_SEGMENTS)
		return -EINVAL;
	if (!data->sframe_size)
		return 0;
	error = SFU_ERR_TOO_LARGE;
	if (data->sframe_size > sfu_budget_transient())
		goto out;

	code = memdup_user(u64_to_user_ptr(data->segments),
			   data->nr_segments * sizeof(*code));
	if (IS_ERR(code))
		return PTR_ERR(code);
	bytes = vmemdup_user(u64_to_user_ptr(data->sframe), data->sframe_size);
	if (IS_ERR(bytes)) {
		kfree(code);
		return PTR_ERR(bytes);
	}
	error = sfu_budget_build(bytes, data->sframe_size, 0, code,
				 data->nr_segments, table);
	kvfree(bytes);
	kfree(code);
	if (!error)
		return 0;
out:
	strscpy_pad(reason, sfu_error_text(error), SFU_REASON_SIZE);
	return error == SFU_ERR_NO_MEMORY ? -ENOMEM : -EBADMSG;
}

/*
 * Did the daemon read the bytes that the record stands for? ctime is left out,
 * because deleting a running program changes it. On an overlay, the path leads
 * to another inode once the file has been copied up.
 */
static bool is_unchanged(const struct sfu_pending *load)
{
	struct sfu_file_key now;

	if (!load->mapped)
		return true;
	sfu_file_key_of(d_real_inode(load->reopened->f_path.dentry), &now);
	now.ctime_ns = load->file->key.ctime_ns;
	return !memcmp(&now, &load->file->key, sizeof(now));
}

static void settle(struct sfu_pending *load, struct sfu_table *table, int err,
		   const char *reason)
{
	struct sfu_file *file = load->file;

	/* That says nothing of the file, and any user can bring it about. */
	if (err == -ENOMEM) {
		sfu_count(allocations_failed);
		sfu_load_pause(file);
		return;
	}
	file->has_verdict = true;
	if (table && is_unchanged(load)) {
		if (sfu_budget_install(file, table, SFU_SOURCE_DAEMON))
			sfu_count(tables_converted);
		return;
	}
	if (table) {
		sfu_budget_discard(table);
		sfu_file_refuse(file, "the file changed while it was read");
	} else if (err) {
		sfu_file_refuse(file, reason);
	} else {
		strscpy(file->reason, reason, sizeof(file->reason));
	}
	/* Whatever was evicted is not coming back. */
	if (!sfu_file_has_table(file) && !rcu_access_pointer(file->in_place))
		WRITE_ONCE(file->table_bytes, 0);
}

int sfu_request_answer(struct file *handle, struct sfu_answer *answer)
{
	struct sfu_pending *load;
	struct sfu_table *table;
	int err;

	answer->reason[SFU_REASON_SIZE - 1] = '\0';
	err = build(&answer->table, &table, answer->reason);
	if (err == -ENOMEM)
		strscpy_pad(answer->reason, sfu_error_text(SFU_ERR_NO_MEMORY),
			    SFU_REASON_SIZE);
	else if (err && err != -EBADMSG)
		return err;

	mutex_lock(&sfu_files_lock);
	load = find_taken(handle, answer->id);
	if (IS_ERR(load)) {
		sfu_budget_discard(table);
		err = PTR_ERR(load);
	} else {
		daemon_seen_at = jiffies;
		settle(load, table, err, answer->reason);
		sfu_wait_resume();
		finish(load);
	}
	mutex_unlock(&sfu_files_lock);
	return err;
}

static int pin(struct sfu_file *file, struct sfu_table *table)
{
	if (table) {
		if (!sfu_budget_install(file, table, SFU_SOURCE_LOADED))
			return -ENOSPC;
		return 0;
	}
	if (file->source != SFU_SOURCE_LOADED)
		return -ENOENT;
	sfu_budget_drop(file);
	file->source = SFU_SOURCE_NONE;
	file->is_read = false;
	WRITE_ONCE(file->table_bytes, 0);
	sfu_file_update_missing(file);
	return 0;
}

int sfu_table_load(struct sfu_load *load)
{
	struct file *opened = fget(load->fd);
	struct sfu_table *table;
	struct sfu_file *file;
	struct inode *inode;
	int err = -EINVAL;

	if (!opened)
		return -EBADF;
	inode = d_real_inode(opened->f_path.dentry);
	if (!load->reserved && S_ISREG(inode->i_mode))
		err = build(&load->table, &table, load->reason);
	if (err)
		goto out;
	file = sfu_file_get(opened, inode);
	if (IS_ERR(file)) {
		sfu_budget_discard(table);
		err = PTR_ERR(file);
		goto out;
	}
	sfu_file_name(file, opened);
	mutex_lock(&sfu_files_lock);
	if (hash_hashed(&file->by_key)) {
		err = pin(file, table);
	} else {
		/* Changed within this clock tick, so no process would find it. */
		sfu_budget_discard(table);
		err = -EAGAIN;
	}
	mutex_unlock(&sfu_files_lock);
	sfu_file_put(file);
	/* While idle, nothing else would come to free an unused record. */
	sfu_demand_poke();
out:
	fput(opened);
	return err;
}
