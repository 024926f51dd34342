/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides which processes have a name set, and passes their names to the reader,
 * which is sframed. Without a reader, nothing is named.
 */
#ifndef _SFU_PROCESS_NAMES_H
#define _SFU_PROCESS_NAMES_H

#include "base/params.h"
#include "process/name_set.h"
#include "process/process.h"

/* 0 if there is none. Each reader has its own number. */
extern unsigned int sfu_names_reader;

/* Any context. */
static inline bool sfu_names_are_on(void)
{
	return READ_ONCE(sfu_names_reader);
}

/*
 * Any context, under RCU. Returns NULL unless the current task, whose @process this
 * is, gets names. A child of vfork() does not, since its parent would then lack them.
 */
static __always_inline struct sfu_name_set *
sfu_names_of(const struct sfu_process *process)
{
	struct sfu_name_set *set = sfu_dereference(process->names);

	if (likely(!set) || set->reader != READ_ONCE(sfu_names_reader) ||
	    READ_ONCE(set->refused) || !READ_ONCE(sfu_params.runtimes) ||
	    current->vfork_done)
		return NULL;
	return set;
}

static inline struct sfu_name_set *sfu_current_names(void)
{
	const struct sfu_process *process = sfu_process_find(current->mm);

	return process ? sfu_names_of(process) : NULL;
}

/* Atomic. Should a process that maps @binary have a name set? */
bool sfu_names_are_wanted(const struct sfu_binary *binary);

/* The rest may sleep. This gives @process its set, or takes an outdated one away. */
void sfu_names_update(struct sfu_process *process);
/* For the control device. After the first two, every process needs an update. */
int sfu_names_attach(struct file *device);
bool sfu_names_detach(struct file *device);
int sfu_names_take(struct file *device, struct sfu_names_request *request);

#endif /* _SFU_PROCESS_NAMES_H */
