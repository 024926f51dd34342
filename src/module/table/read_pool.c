// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "base/counters.h"
#include "base/params.h"
#include "base/quota.h"
#include "table/read_pool.h"

#define NR_READERS 64
#define READERS_PER_OWNER 6
#define READERS_PER_FILESYSTEM 2 /* of one owner */
#define MAX_WAIT (30 * HZ)

/* A reader serves one owner and filesystem until they have no read waiting. */
struct reader {
	struct work_struct work;
	bool busy;
	uid_t owner;
	const void *filesystem;
};

static struct workqueue_struct *workqueue __ro_after_init;

/* Guards the three below. Taken inside sfu_binaries_lock. */
static DEFINE_MUTEX(pool_lock);
static struct reader readers[NR_READERS];
static LIST_HEAD(waiting);
static unsigned int nr_waiting[SFU_NR_QUOTAS];

static void start_reader(const struct sfu_file_read *read)
{
	int same_owner = 0, same_filesystem = 0;
	struct reader *reader, *idle = NULL;

	for (reader = readers; reader < readers + NR_READERS; reader++) {
		if (!reader->busy) {
			idle = reader;
		} else if (reader->owner == read->owner) {
			same_owner++;
			same_filesystem += reader->filesystem ==
					   read->filesystem;
		}
	}
	if (!idle || same_owner >= READERS_PER_OWNER ||
	    same_filesystem >= READERS_PER_FILESYSTEM)
		return;
	__module_get(THIS_MODULE);
	idle->busy = true;
	idle->owner = read->owner;
	idle->filesystem = read->filesystem;
	queue_work(workqueue, &idle->work);
}

static void unlink_read(struct sfu_file_read *read)
{
	list_del(&read->node);
	nr_waiting[sfu_quota_index(read->opener)]--;
}

static struct sfu_file_read *next_read(struct reader *reader)
{
	struct sfu_file_read *read;

	mutex_lock(&pool_lock);
	list_for_each_entry(read, &waiting, node) {
		if (read->owner == reader->owner &&
		    read->filesystem == reader->filesystem) {
			unlink_read(read);
			mutex_unlock(&pool_lock);
			return read;
		}
	}
	reader->busy = false;
	list_for_each_entry(read, &waiting, node)
		start_reader(read);
	mutex_unlock(&pool_lock);
	return NULL;
}

static void run_reads(struct work_struct *work)
{
	struct reader *reader = container_of(work, struct reader, work);
	struct sfu_file_read *read;

	while ((read = next_read(reader))) {
		read->run(read);
		module_put(THIS_MODULE);
		cond_resched();
	}
	module_put(THIS_MODULE);
}

bool sfu_read_pool_submit(struct sfu_file_read *read)
{
	unsigned int *count = &nr_waiting[sfu_quota_index(read->opener)];
	bool accepted = false;

	mutex_lock(&pool_lock);
	if (*count >= SFU_MAX_PENDING) {
		sfu_count(requests_over_limit);
	} else if (try_module_get(THIS_MODULE)) {
		++*count;
		read->queued_at = jiffies;
		list_add_tail(&read->node, &waiting);
		start_reader(read);
		accepted = true;
	}
	mutex_unlock(&pool_lock);
	return accepted;
}

void sfu_read_pool_expire(bool all)
{
	struct sfu_file_read *read, *next;
	LIST_HEAD(expired);

	mutex_lock(&pool_lock);
	list_for_each_entry_safe(read, next, &waiting, node) {
		if (!all && time_before(jiffies, read->queued_at + MAX_WAIT))
			break;
		unlink_read(read);
		list_add_tail(&read->node, &expired);
	}
	mutex_unlock(&pool_lock);

	list_for_each_entry_safe(read, next, &expired, node) {
		sfu_count(requests_expired);
		read->cancel(read);
		module_put(THIS_MODULE);
	}
}

int __init sfu_read_pool_init(void)
{
	int i;

	for (i = 0; i < NR_READERS; i++)
		INIT_WORK(&readers[i].work, run_reads);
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
static enum sfu_error read_file(void *file, u64 offset, void *to, u32 size)
{
	struct kvec buffer = { .iov_base = to, .iov_len = size };
	struct iov_iter left;
	struct kiocb request;

	init_sync_kiocb(&request, file);
	request.ki_flags &= ~IOCB_DIRECT;
	request.ki_pos = offset;
	iov_iter_kvec(&left, READ, &buffer, 1, size);
	while (size) {
		ssize_t count = vfs_iocb_iter_read(file, &request, &left);

		if (count <= 0)
			return count ? SFU_ERR_UNREADABLE : SFU_ERR_TRUNCATED;
		size -= count;
	}
	return SFU_OK;
}

struct sfu_source sfu_file_source(struct file *file)
{
	return (struct sfu_source){ .size = i_size_read(file_inode(file)),
				    .read = read_file,
				    .context = file };
}
