/* SPDX-License-Identifier: GPL-2.0-only */
/* A job is the daemon's side of one worker. There are at most --jobs of them. */
#ifndef _SFRAMED_JOB_H
#define _SFRAMED_JOB_H

#include "worker.h"

#define MAX_JOBS 64
/* How often job_supervise() looks whether a worker is asleep. */
#define JOB_CHECK_MS 50
/* A busy worker runs at least this long before it must yield to another account. */
#define JOB_TURN_MS 1000

struct job {
	pid_t pid; /* 0 if this slot is free */
	struct account *account;
	struct request *request; /* NULL once the worker has been killed */
	struct request_list followers; /* for equal files */
	u64 started_ms;

	/* For job.c only. */
	enum worker_task task;
	int channel, result;
	int copy; /* -1 once the worker has filled it */
	bool listening, idle_priority;
	u64 deadline_ms, checked_ms;
	u32 times_asleep;
	enum report_kind last_report;
	struct digest content, key;
};

extern struct job jobs[MAX_JOBS];
extern u32 nr_jobs;

#define for_each_job(job) for (job = jobs; job < jobs + nr_jobs; job++)

u64 now_ms(void);

/* Each worker's channel is added to the epoll set @events, with its job. */
void jobs_init(int control, int events, u32 count, u64 timeout_s);
/* Takes @request over, unless it fails and sets errno. */
bool job_start(struct job *job, struct request *request);
/* Call when the job's channel is readable. */
void job_listen(struct job *job);
/* Promotes the worker if its request has become urgent; ends it if it is late. */
void job_supervise(struct job *job);
/* Has the worker been asleep for long, as on a filesystem that does not answer? */
bool job_is_stalled(const struct job *job);
/* Kills the worker, and puts its requests back into the queue. */
void job_preempt(struct job *job);
/* Answers for the workers that have ended. */
void jobs_reap(void);

#endif /* _SFRAMED_JOB_H */
