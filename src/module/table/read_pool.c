// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "base/counters.h"
#include "base/params.h"
#include "table/binary.h"
#include "table/read_pool.h"

#define NR_READERS 64
#define READERS_PER_FILESYSTEM 8
/*
 * These limit only the reads that an ordinary user can stall. Any other file may
 * be one that the account was merely the first to map, and must not be held up.
 */
#define READERS_FOR_UNTRUSTED 48
#define READERS_PER_ACCOUNT 6
#define MAX_WAIT (30 * HZ)

/* The reads of one account on one filesystem. One reader serves them in order. */
struct queue {
	struct sfu_account *account;
	const struct super_block *filesystem; /* only compared */
	bool untrusted; /* an ordinary user can stall it */
	struct list_head reads;
	struct hlist_node by_key;
	struct list_head node; /* in @running or @waiting */
	struct work_struct work;
};

static struct workqueue_struct *workqueue __ro_after_init;

static DEFINE_SPINLOCK(pool_lock); /* guards these, and the queues */
static DEFINE_HASHTABLE(queues, 8);
static LIST_HEAD(running);
static LIST_HEAD(waiting);
static unsigned int nr_running, nr_untrusted;

static void count_reader(const struct queue *queue, int change)
{
	nr_running += change;
	nr_untrusted += queue->untrusted * change;
	queue->account->nr_readers += queue->untrusted * change;
}

static void try_to_start(struct queue *queue)
{
	const struct queue *other;
	int same_filesystem = 0;

	if (nr_running == NR_READERS ||
	    (queue->untrusted &&
	     (nr_untrusted == READERS_FOR_UNTRUSTED ||
	      queue->account->nr_readers == READERS_PER_ACCOUNT)))
		return;
	list_for_each_entry(other, &running, node)
		same_filesystem += other->filesystem == queue->filesystem;
	if (queue->filesystem && same_filesystem >= READERS_PER_FILESYSTEM)
		return;
	count_reader(queue, 1);
	list_move_tail(&queue->node, &running);
	queue_work(workqueue, &queue->work);
}

static void free_queue(struct queue *queue)
{
	hash_del(&queue->by_key);
	list_del(&queue->node);
	sfu_account_put(queue->account);
	kfree(queue);
}

static void unlink_read(struct sfu_file_read *read)
{
	list_del(&read->node);
	read->account->nr_reads--;
}

/* Frees @queue when it has none left. */
static struct sfu_file_read *next_read(struct queue *queue)
{
	struct sfu_file_read *read;
	struct queue *next;

	spin_lock(&pool_lock);
	read = list_first_entry_or_null(&queue->reads, typeof(*read), node);
	if (read) {
		unlink_read(read);
	} else {
		count_reader(queue, -1);
		free_queue(queue);
		list_for_each_entry_safe(queue, next, &waiting, node)
			try_to_start(queue);
	}
	spin_unlock(&pool_lock);
	return read;
}

static void run_reads(struct work_struct *work)
{
	struct queue *queue = container_of(work, struct queue, work);
	struct sfu_file_read *read;

	while ((read = next_read(queue))) {
		read->run(read);
		module_put(THIS_MODULE);
		cond_resched();
	}
}

/* Takes *@spare if there is no queue yet. */
static struct queue *queue_for(const struct sfu_file_read *read,
			       struct queue **spare)
{
	unsigned long key = read->account->id + (unsigned long)read->filesystem;
	struct queue *queue;

	hash_for_each_possible(queues, queue, by_key, key)
		if (queue->account == read->account &&
		    queue->filesystem == read->filesystem)
			return queue;
	swap(queue, *spare);
	queue->account = sfu_account_hold(read->account);
	queue->filesystem = read->filesystem;
	queue->untrusted = !read->filesystem ||
			   sfu_is_user_controlled(read->filesystem);
	INIT_LIST_HEAD(&queue->reads);
	INIT_WORK(&queue->work, run_reads);
	hash_add(queues, &queue->by_key, key);
	list_add_tail(&queue->node, &waiting);
	try_to_start(queue);
	return queue;
}

bool sfu_read_pool_submit(struct sfu_file_read *read)
{
	struct queue *spare = kmalloc(sizeof(*spare), GFP_KERNEL);
	bool accepted = false;

	spin_lock(&pool_lock);
	if (!spare) {
		sfu_count(allocations_failed);
	} else if (read->account->nr_reads >= SFU_MAX_PENDING) {
		sfu_count(requests_over_limit);
	} else if (try_module_get(THIS_MODULE)) {
		read->account->nr_reads++;
		read->queued_at = jiffies;
		list_add_tail(&read->node, &queue_for(read, &spare)->reads);
		accepted = true;
	}
	spin_unlock(&pool_lock);
	kfree(spare);
	return accepted;
}

static void take_expired(struct queue *queue, bool all, struct list_head *to)
{
	struct sfu_file_read *read, *next;

	list_for_each_entry_safe(read, next, &queue->reads, node) {
		if (!all && time_before(jiffies, read->queued_at + MAX_WAIT))
			break;
		unlink_read(read);
		list_add_tail(&read->node, to);
	}
}

void sfu_read_pool_expire(bool all)
{
	struct sfu_file_read *read, *after;
	struct queue *queue, *next;
	LIST_HEAD(expired);

	spin_lock(&pool_lock);
	list_for_each_entry(queue, &running, node)
		take_expired(queue, all, &expired);
	list_for_each_entry_safe(queue, next, &waiting, node) {
		take_expired(queue, all, &expired);
		if (list_empty(&queue->reads))
			free_queue(queue);
	}
	spin_unlock(&pool_lock);

	list_for_each_entry_safe(read, after, &expired, node) {
		read->cancel(read);
		module_put(THIS_MODULE);
		cond_resched();
	}
}

int __init sfu_read_pool_init(void)
{
	workqueue = alloc_workqueue(KBUILD_MODNAME "_read", WQ_UNBOUND, 0);
	return workqueue ? 0 : -ENOMEM;
}

void sfu_read_pool_exit(void)
{
	destroy_workqueue(workqueue);
}

/*
 * kernel_read() would follow the O_DIRECT flag of whoever mapped the file first,
 * and fail on our unaligned buffers. That user could deny the table to others.
 */
static enum sfu_error read_file(void *context, u64 offset, void *to, u32 size)
{
	struct kvec buffer = { .iov_base = to, .iov_len = size };
	struct file *file = context;
	const struct cred *ours;
	struct iov_iter left;
	struct kiocb request;
	ssize_t count = 1;

	init_sync_kiocb(&request, file);
	request.ki_flags &= ~IOCB_DIRECT;
	request.ki_pos = offset;
	iov_iter_kvec(&left, READ, &buffer, 1, size);
	/* FUSE in a user namespace serves only the ids that are mapped there. */
	ours = override_creds(file->f_cred);
	while (size && (count = vfs_iocb_iter_read(file, &request, &left)) > 0)
		size -= count;
	revert_creds(ours);
	if (count <= 0)
		return count ? SFU_ERR_UNREADABLE : SFU_ERR_TRUNCATED;
	return SFU_OK;
}

struct sfu_source sfu_file_source(struct file *file)
{
	return (struct sfu_source){ .size = i_size_read(file_inode(file)),
				    .read = read_file,
				    .context = file };
}
