// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/sched.h>
#include <linux/string.h>

#include "base/counters.h"
#include "base/progress.h"
#include "base/quota.h"
#include "table/daemon.h"

/* A request keeps a mount busy, so it expires when sframed is silent or slow. */
#define MAX_SILENCE (20 * HZ)
#define MAX_AGE (300 * HZ)
#define MAX_TAKEN_PER_USER 4

static DECLARE_WAIT_QUEUE_HEAD(daemon_wait);
/* By user, since anyone can stall a conversion and so cause a time-out. */
static DECLARE_BITMAP(overdue, SFU_NR_QUOTAS);

/* Guarded by sfu_binaries_lock. The first three are also read without it. */
static struct file *daemon_device;
static pid_t daemon_tgid;
static LIST_HEAD(requests);
static unsigned int user_taken[SFU_NR_QUOTAS];
static unsigned long daemon_seen_at; /* jiffies */
static bool some_expired;

bool sfu_daemon_is_attached(void)
{
	return READ_ONCE(daemon_device);
}

bool sfu_daemon_is_current(void)
{
	return current->tgid == READ_ONCE(daemon_tgid);
}

bool sfu_daemon_is_overdue(void)
{
	return test_bit(sfu_quota_index(sfu_current_user()), overdue);
}

void sfu_daemon_mark_overdue(void)
{
	/* With no request queued, the cause was a slow file and not sframed. */
	if (!list_empty(&requests))
		set_bit(sfu_quota_index(sfu_current_user()), overdue);
	sfu_progress_wake();
}

static void clear_overdue(void)
{
	unsigned int quota;

	for_each_set_bit(quota, overdue, SFU_NR_QUOTAS)
		clear_bit(quota, overdue);
}

static unsigned int quota_of(const struct sfu_daemon_request *request)
{
	return sfu_quota_index(request->binary->owner);
}

bool sfu_daemon_queue(struct sfu_daemon_request *request)
{
	lockdep_assert_held(&sfu_binaries_lock);
	if (!daemon_device)
		return false;
	request->queued_at = jiffies;
	list_add_tail(&request->node, &requests);
	wake_up_interruptible(&daemon_wait);
	return true;
}

static void unlink_request(struct sfu_daemon_request *request)
{
	if (request->taken)
		user_taken[quota_of(request)]--;
	list_del(&request->node);
	/* The user may now be below MAX_TAKEN_PER_USER. */
	wake_up_interruptible(&daemon_wait);
}

static void drop_request(struct sfu_daemon_request *request)
{
	unlink_request(request);
	request->unanswered(request);
}

int sfu_daemon_attach(struct file *device)
{
	int err = -EBUSY;

	mutex_lock(&sfu_binaries_lock);
	if (!daemon_device) {
		WRITE_ONCE(daemon_device, device);
		WRITE_ONCE(daemon_tgid, current->tgid);
		clear_overdue();
		err = 0;
	}
	mutex_unlock(&sfu_binaries_lock);
	return err;
}

void sfu_daemon_detach(struct file *device)
{
	struct sfu_daemon_request *request, *next;

	mutex_lock(&sfu_binaries_lock);
	if (daemon_device == device) {
		WRITE_ONCE(daemon_device, NULL);
		WRITE_ONCE(daemon_tgid, 0);
		list_for_each_entry_safe(request, next, &requests, node)
			drop_request(request);
		clear_overdue();
		sfu_progress_wake();
	}
	mutex_unlock(&sfu_binaries_lock);
}

static bool has_expired(const struct sfu_daemon_request *request)
{
	return time_after(jiffies, request->queued_at + MAX_AGE) ||
	       (!request->taken &&
		time_after(jiffies, request->queued_at + MAX_SILENCE) &&
		time_after(jiffies, daemon_seen_at + MAX_SILENCE));
}

void sfu_daemon_expire(bool all)
{
	struct sfu_daemon_request *request, *next;

	mutex_lock(&sfu_binaries_lock);
	list_for_each_entry_safe(request, next, &requests, node) {
		if (has_expired(request)) {
			sfu_count(requests_expired);
			some_expired = true;
			drop_request(request);
		} else if (all || atomic_read(&request->binary->users) == 1) {
			/* No process maps the file, so release its mount. */
			drop_request(request);
		}
	}
	mutex_unlock(&sfu_binaries_lock);
}

/* Users take turns. Of one user's files, the small and quick ones go first. */
static bool goes_before(const struct sfu_daemon_request *a,
			const struct sfu_daemon_request *b)
{
	unsigned int a_taken = user_taken[quota_of(a)];
	unsigned int b_taken = user_taken[quota_of(b)];

	if (a_taken != b_taken)
		return a_taken < b_taken;
	return a->binary->owner == b->binary->owner &&
	       a->binary->key.size < b->binary->key.size;
}

static struct sfu_daemon_request *next_request(void)
{
	struct sfu_daemon_request *request, *best = NULL;

	list_for_each_entry(request, &requests, node) {
		unsigned int quota = quota_of(request);

		if (!request->taken && (!best || goes_before(request, best)) &&
		    (!quota || user_taken[quota] < MAX_TAKEN_PER_USER))
			best = request;
	}
	return best;
}

__poll_t sfu_daemon_poll(struct file *device, poll_table *wait)
{
	bool ready;

	poll_wait(device, &daemon_wait, wait);
	mutex_lock(&sfu_binaries_lock);
	ready = daemon_device == device && (some_expired || next_request());
	mutex_unlock(&sfu_binaries_lock);
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

static void describe_request(const struct sfu_daemon_request *request,
			     struct sfu_request *info)
{
	const struct sfu_binary *binary = request->binary;

	*info = (struct sfu_request){
		.id = request->id,
		.flags = binary->flags,
		.owner = binary->owner,
		.identity = { .filesystem_magic = binary->key.magic,
			      .device = binary->key.device,
			      .inode = binary->key.number,
			      .size = binary->key.size,
			      .mtime_ns = binary->key.mtime_ns,
			      .ctime_ns = binary->key.ctime_ns,
			      .generation = binary->key.generation,
			      .head_hash = request->head_hash },
	};
	if (request->sb)
		export_uuid(info->identity.filesystem_uuid,
			    &request->sb->s_uuid);
	strscpy(info->name, binary->name ?: "", sizeof(info->name));
}

int sfu_daemon_take(struct file *device, struct sfu_request *info,
		    bool *ask_again)
{
	struct sfu_daemon_request *request;

	mutex_lock(&sfu_binaries_lock);
	if (daemon_device != device) {
		mutex_unlock(&sfu_binaries_lock);
		return -ENOTCONN;
	}
	daemon_seen_at = jiffies;
	*ask_again = some_expired;
	some_expired = false;
	request = next_request();
	if (request) {
		request->taken = true;
		user_taken[quota_of(request)]++;
		describe_request(request, info);
	}
	mutex_unlock(&sfu_binaries_lock);
	return request ? 0 : -EAGAIN;
}

static struct sfu_daemon_request *find_taken(struct file *device, u64 id)
{
	struct sfu_daemon_request *request;

	lockdep_assert_held(&sfu_binaries_lock);
	if (daemon_device != device)
		return ERR_PTR(-ENOTCONN);
	list_for_each_entry(request, &requests, node)
		if (request->id == id && request->taken)
			return request;
	return ERR_PTR(-ESTALE);
}

int sfu_daemon_open(struct file *device, u64 id)
{
	struct sfu_daemon_request *request;
	int fd;

	mutex_lock(&sfu_binaries_lock);
	request = find_taken(device, id);
	if (IS_ERR(request))
		fd = PTR_ERR(request);
	else
		fd = request->file ? get_unused_fd_flags(O_CLOEXEC) : -ENOENT;
	if (fd >= 0)
		fd_install(fd, get_file(request->file));
	mutex_unlock(&sfu_binaries_lock);
	return fd;
}

struct sfu_daemon_request *sfu_daemon_dequeue(struct file *device, u64 id)
{
	struct sfu_daemon_request *request = find_taken(device, id);

	if (!IS_ERR(request)) {
		daemon_seen_at = jiffies;
		clear_overdue();
		unlink_request(request);
	}
	return request;
}
