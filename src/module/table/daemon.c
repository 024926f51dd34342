// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/hashtable.h>
#include <linux/irq_work.h>
#include <linux/sched.h>
#include <linux/string.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/progress.h"
#include "table/daemon.h"

/* Whoever raises map_wait_ms has a slow machine, so this is raised with it. */
#define MIN_STALL_MS 500u
#define STALL_SHARE 6

/* A request keeps a mount busy, so it expires when sframed is silent or slow. */
#define MAX_SILENCE (20 * HZ)
#define MAX_AGE (300 * HZ)

static DECLARE_WAIT_QUEUE_HEAD(daemon_wait);
static unsigned long readable_since; /* jiffies; 0 if sframed has seen all */
static atomic_t nr_answering;
static LLIST_HEAD(hurried); /* holds each binary */

/* Guarded by sfu_binaries_lock. The first three are also read without it. */
static struct file *daemon_device;
static pid_t daemon_tgid;
static unsigned int nr_urgent;
static DEFINE_HASHTABLE(requests, 10);
static LIST_HEAD(untaken); /* the urgent ones first */
static bool some_expired;

bool sfu_daemon_is_attached(void)
{
	return READ_ONCE(daemon_device);
}

bool sfu_daemon_is_current(void)
{
	return current->tgid == READ_ONCE(daemon_tgid);
}

bool sfu_daemon_has_urgent(void)
{
	return READ_ONCE(nr_urgent);
}

static bool is_silent_for(unsigned long time)
{
	unsigned long since = READ_ONCE(readable_since);

	return since && time_after(jiffies, since + time) &&
	       !atomic_read(&nr_answering) && sfu_daemon_is_attached();
}

static unsigned long stall_time(void)
{
	return msecs_to_jiffies(max(
		MIN_STALL_MS, READ_ONCE(sfu_params.map_wait_ms) / STALL_SHARE));
}

bool sfu_daemon_is_stalled(void)
{
	return is_silent_for(stall_time());
}

void sfu_daemon_wake(void)
{
	if (!cmpxchg(&readable_since, 0, jiffies | 1))
		wake_up_interruptible(&daemon_wait);
}

void sfu_daemon_begin_answer(void)
{
	atomic_inc(&nr_answering);
}

void sfu_daemon_end_answer(void)
{
	if (READ_ONCE(readable_since))
		WRITE_ONCE(readable_since, jiffies | 1);
	atomic_dec_return_release(&nr_answering);
}

static void wake_from_irq_work(struct irq_work *work)
{
	sfu_daemon_wake();
}

static DEFINE_IRQ_WORK(wake_irq_work, wake_from_irq_work);

void sfu_daemon_hurry(struct sfu_binary *binary)
{
	if (test_and_set_bit(SFU_BINARY_HURRIED, &binary->bits))
		return;
	sfu_binary_hold(binary);
	llist_add(&binary->hurried, &hurried);
	irq_work_queue(&wake_irq_work);
}

static void make_urgent(struct sfu_daemon_request *request)
{
	if (request->urgent)
		return;
	request->urgent = true;
	WRITE_ONCE(nr_urgent, nr_urgent + 1);
	if (!request->taken || request->may_repeat)
		list_move(&request->untaken, &untaken);
}

static void move_hurried_up(void)
{
	struct sfu_binary *binary, *next;

	lockdep_assert_held(&sfu_binaries_lock);
	llist_for_each_entry_safe(binary, next, llist_del_all(&hurried),
				  hurried) {
		clear_bit_unlock(SFU_BINARY_HURRIED, &binary->bits);
		if (binary->request)
			make_urgent(binary->request);
		sfu_binary_put(binary);
	}
}

bool sfu_daemon_queue(struct sfu_daemon_request *request)
{
	lockdep_assert_held(&sfu_binaries_lock);
	if (!daemon_device)
		return false;
	request->queued_at = jiffies;
	request->binary->request = request;
	hash_add(requests, &request->by_id, request->id);
	list_add_tail(&request->untaken, &untaken);
	if (test_bit(SFU_BINARY_URGENT, &request->binary->bits))
		make_urgent(request);
	sfu_daemon_wake();
	return true;
}

void sfu_daemon_dequeue(struct sfu_daemon_request *request)
{
	lockdep_assert_held(&sfu_binaries_lock);
	request->binary->request = NULL;
	hash_del(&request->by_id);
	list_del(&request->untaken);
	WRITE_ONCE(nr_urgent, nr_urgent - request->urgent);
}

static bool has_expired(const struct sfu_daemon_request *request)
{
	return time_after(jiffies, request->queued_at + MAX_AGE) ||
	       (time_after(jiffies, request->queued_at + MAX_SILENCE) &&
		is_silent_for(MAX_SILENCE + stall_time()));
}

static bool should_drop(const struct sfu_daemon_request *request)
{
	/* If no process maps the file, release its mount. */
	if (!has_expired(request))
		return atomic_read(&request->binary->users) == 1;
	sfu_count(requests_expired);
	some_expired = true;
	return true;
}

void sfu_daemon_expire(bool all)
{
	struct sfu_daemon_request *request, *next;
	struct hlist_node *after;
	bool some_left = false;
	LIST_HEAD(dropped);
	int i;

	spin_lock(&sfu_binaries_lock);
	move_hurried_up();
	for (i = 0; i < HASH_SIZE(requests); i++) {
		hlist_for_each_entry_safe(request, after, &requests[i], by_id) {
			if (all || should_drop(request)) {
				sfu_daemon_dequeue(request);
				list_add(&request->untaken, &dropped);
			} else {
				some_left = true;
			}
		}
		cond_resched_lock(&sfu_binaries_lock);
	}
	if (some_left || some_expired)
		sfu_daemon_wake();
	spin_unlock(&sfu_binaries_lock);
	list_for_each_entry_safe(request, next, &dropped, untaken) {
		request->unanswered(request);
		cond_resched();
	}
}

int sfu_daemon_attach(struct file *device)
{
	int err = -EBUSY;

	spin_lock(&sfu_binaries_lock);
	if (!daemon_device) {
		WRITE_ONCE(readable_since, 0);
		WRITE_ONCE(daemon_device, device);
		WRITE_ONCE(daemon_tgid, current->tgid);
		err = 0;
	}
	spin_unlock(&sfu_binaries_lock);
	return err;
}

void sfu_daemon_detach(struct file *device)
{
	bool was_daemon;

	spin_lock(&sfu_binaries_lock);
	was_daemon = daemon_device == device;
	if (was_daemon) {
		WRITE_ONCE(daemon_device, NULL);
		WRITE_ONCE(daemon_tgid, 0);
	}
	spin_unlock(&sfu_binaries_lock);
	if (was_daemon)
		sfu_daemon_expire(true);
}

void sfu_daemon_exit(void)
{
	irq_work_sync(&wake_irq_work);
	sfu_daemon_expire(true);
}

__poll_t sfu_daemon_poll(struct file *device, poll_table *wait)
{
	poll_wait(device, &daemon_wait, wait);
	return READ_ONCE(daemon_device) == device && READ_ONCE(readable_since) ?
		       EPOLLIN | EPOLLRDNORM :
		       0;
}

static void describe_request(const struct sfu_daemon_request *request,
			     struct sfu_request2 *info)
{
	const struct sfu_binary *binary = request->binary;
	struct file *mapped = request->mapped;

	*info = (struct sfu_request2){ .account = request->account->id };
	info->request.id = request->id;
	info->request.flags = binary->flags |
			      (request->urgent ? SFU_FILE_URGENT : 0);
	info->request.owner = sfu_account_user(request->account);
	info->request.identity = (struct sfu_identity){
		.filesystem_magic = binary->key.magic,
		.device = binary->key.device,
		.inode = binary->key.number,
		.size = binary->key.size,
		.mtime_ns = binary->key.mtime_ns,
		.ctime_ns = binary->key.ctime_ns,
		.generation = binary->key.generation,
		.head_hash = request->head_hash,
	};
	strscpy(info->request.name, binary->name ?: "", SFU_NAME_SIZE);
	if (!mapped)
		return;
	export_uuid(info->request.identity.filesystem_uuid,
		    &file_inode(mapped)->i_sb->s_uuid);
	info->fsuid = __kuid_val(mapped->f_cred->fsuid);
	info->fsgid = __kgid_val(mapped->f_cred->fsgid);
}

int sfu_daemon_take(struct file *device, struct sfu_request2 *info,
		    bool may_repeat, bool *ask_again)
{
	struct sfu_daemon_request *request;

	spin_lock(&sfu_binaries_lock);
	if (daemon_device != device) {
		spin_unlock(&sfu_binaries_lock);
		return -ENOTCONN;
	}
	/* First, so that a binary that is hurried from now on wakes it again. */
	xchg(&readable_since, 0);
	move_hurried_up();
	*ask_again = some_expired;
	some_expired = false;
	request = list_first_entry_or_null(&untaken, typeof(*request), untaken);
	if (request) {
		list_del_init(&request->untaken);
		request->taken = true;
		request->may_repeat = may_repeat;
		describe_request(request, info);
	}
	if (!list_empty(&untaken))
		sfu_daemon_wake();
	spin_unlock(&sfu_binaries_lock);
	return request ? 0 : -EAGAIN;
}

struct sfu_daemon_request *sfu_daemon_find(struct file *device, u64 id)
{
	struct sfu_daemon_request *request;

	lockdep_assert_held(&sfu_binaries_lock);
	if (daemon_device != device)
		return ERR_PTR(-ENOTCONN);
	hash_for_each_possible(requests, request, by_id, id)
		if (request->id == id && request->taken)
			return request;
	return ERR_PTR(-ESTALE);
}

int sfu_daemon_open(struct file *device, u64 id)
{
	int err, fd = get_unused_fd_flags(O_CLOEXEC);
	struct sfu_daemon_request *request;
	struct file *file = NULL;

	if (fd < 0)
		return fd;
	spin_lock(&sfu_binaries_lock);
	request = sfu_daemon_find(device, id);
	err = PTR_ERR_OR_ZERO(request) ?: -ENOENT;
	if (!IS_ERR(request) && request->file)
		file = get_file(request->file);
	spin_unlock(&sfu_binaries_lock);
	if (!file) {
		put_unused_fd(fd);
		return err;
	}
	fd_install(fd, file);
	return fd;
}
