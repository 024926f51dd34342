// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mutex.h>

#include "job.h"
#include "stats.h"

#define NR_RUNNERS 64
#define RUNNERS_PER_OWNER 6
#define RUNNERS_PER_FILESYSTEM 2 /* of one owner */
#define MAX_WAITING_PER_ACCOUNT 8192
#define MAX_WAIT (30 * HZ)

/* A runner takes jobs of one owner and filesystem until none is left. */
struct runner {
	struct work_struct work;
	bool busy;
	uid_t owner;
	const void *filesystem;
};

static struct workqueue_struct *workqueue __ro_after_init;

static DEFINE_MUTEX(jobs_lock); /* guards the rest; nests in sfu_files_lock */
static struct runner runners[NR_RUNNERS];
static LIST_HEAD(waiting);
static unsigned int nr_waiting[SFU_NR_ACCOUNTS];

static void start_runner(const struct sfu_job *job)
{
	int same_owner = 0, same_filesystem = 0;
	struct runner *runner, *idle = NULL;

	for (runner = runners; runner < runners + NR_RUNNERS; runner++) {
		if (!runner->busy) {
			idle = runner;
		} else if (runner->owner == job->owner) {
			same_owner++;
			same_filesystem += runner->filesystem ==
					   job->filesystem;
		}
	}
	if (!idle || same_owner >= RUNNERS_PER_OWNER ||
	    same_filesystem >= RUNNERS_PER_FILESYSTEM)
		return;
	__module_get(THIS_MODULE);
	idle->busy = true;
	idle->owner = job->owner;
	idle->filesystem = job->filesystem;
	queue_work(workqueue, &idle->work);
}

static void unlink_job(struct sfu_job *job)
{
	list_del(&job->node);
	nr_waiting[sfu_account(job->mapper)]--;
}

static struct sfu_job *next_job(struct runner *runner)
{
	struct sfu_job *job;

	mutex_lock(&jobs_lock);
	list_for_each_entry(job, &waiting, node) {
		if (job->owner == runner->owner &&
		    job->filesystem == runner->filesystem) {
			unlink_job(job);
			mutex_unlock(&jobs_lock);
			return job;
		}
	}
	runner->busy = false;
	list_for_each_entry(job, &waiting, node)
		start_runner(job);
	mutex_unlock(&jobs_lock);
	return NULL;
}

static void run_jobs(struct work_struct *work)
{
	struct runner *runner = container_of(work, struct runner, work);
	struct sfu_job *job;

	while ((job = next_job(runner))) {
		job->run(job);
		module_put(THIS_MODULE);
		cond_resched();
	}
	module_put(THIS_MODULE);
}

bool sfu_job_submit(struct sfu_job *job)
{
	unsigned int *count = &nr_waiting[sfu_account(job->mapper)];
	bool accepted = false;

	mutex_lock(&jobs_lock);
	if (*count >= MAX_WAITING_PER_ACCOUNT) {
		sfu_count(requests_over_limit);
	} else if (try_module_get(THIS_MODULE)) {
		++*count;
		job->queued_at = jiffies;
		list_add_tail(&job->node, &waiting);
		start_runner(job);
		accepted = true;
	}
	mutex_unlock(&jobs_lock);
	return accepted;
}

void sfu_jobs_expire(bool all)
{
	struct sfu_job *job, *next;
	LIST_HEAD(expired);

	mutex_lock(&jobs_lock);
	list_for_each_entry_safe(job, next, &waiting, node) {
		if (!all && time_before(jiffies, job->queued_at + MAX_WAIT))
			break;
		unlink_job(job);
		list_add_tail(&job->node, &expired);
	}
	mutex_unlock(&jobs_lock);

	list_for_each_entry_safe(job, next, &expired, node) {
		sfu_count(requests_expired);
		job->abandon(job);
		module_put(THIS_MODULE);
	}
}

int __init sfu_jobs_init(void)
{
	int i;

	for (i = 0; i < NR_RUNNERS; i++)
		INIT_WORK(&runners[i].work, run_jobs);
	workqueue = alloc_workqueue(KBUILD_MODNAME "_read", WQ_UNBOUND, 0);
	return workqueue ? 0 : -ENOMEM;
}

void sfu_jobs_exit(void)
{
	destroy_workqueue(workqueue);
}
