/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Work that reads files, and so may block for ever (FUSE, NFS). Only so many
 * jobs run at once for one user and filesystem, so that one cannot stall the
 * others, and each keeps the module loaded instead of making rmmod wait.
 */
#ifndef _SFU_JOB_H
#define _SFU_JOB_H

#include "module.h"

struct sfu_job {
	/* Exactly one of these is called, with no lock held. Both may sleep. */
	void (*run)(struct sfu_job *job);
	void (*abandon)(struct sfu_job *job);
	uid_t owner; /* whose turn it takes */
	uid_t mapper; /* whose limit it counts against */
	const void *filesystem;

	struct list_head node;
	unsigned long queued_at;
};

/* These may sleep. Submitting fails past the mapper's limit, or at unload. */
int sfu_jobs_init(void);
void sfu_jobs_exit(void);
bool sfu_job_submit(struct sfu_job *job);
/* Waiting jobs pin mounts, so they expire; with @all, at once. */
void sfu_jobs_expire(bool all);

#endif /* _SFU_JOB_H */
