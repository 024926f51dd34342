/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A load gets a file its table: a job reads the file's own .sframe, and then
 * the daemon, if there is one, is asked for a better one.
 */
#ifndef _SFU_LOAD_H
#define _SFU_LOAD_H

#include "file.h"
#include "job.h"

struct sfu_pending {
	struct sfu_job job;
	u64 id;
	struct sfu_file *file;
	/* These pin a mount, which is why loads expire. NULL for the vDSO. */
	struct file *mapped, *reopened;
	u32 head_hash;

	/* Guarded by sfu_files_lock. */
	struct list_head by_id, request;
	unsigned long asked_at; /* jiffies */
	bool taken;
};

/*
 * Any context. Would sfu_load_start() do anything for @user, or with SFU_NO_USER
 * for some user? Only a hint, unless sfu_files_lock is held.
 */
bool sfu_load_is_needed(const struct sfu_file *file, uid_t user);
unsigned int sfu_loads_count(void);
u64 sfu_loads_last_id(void);
bool sfu_loads_done_up_to(u64 id);

/* May sleep, but never for a file. Takes its own references. */
void sfu_load_start(struct sfu_file *file, struct file *mapped);

/* With sfu_files_lock held. Frees @load, and wakes those who wait for it. */
void sfu_load_finish(struct sfu_pending *load);
/* Likewise. Nobody starts another load of @file for a while. */
void sfu_load_pause(struct sfu_file *file);

#endif /* _SFU_LOAD_H */
