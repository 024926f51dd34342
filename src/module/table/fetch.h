/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A fetch gets a binary its table. First the read pool reads the file's own
 * .sframe section. Then sframed, if it is attached, is asked for a better table.
 */
#ifndef _SFU_TABLE_FETCH_H
#define _SFU_TABLE_FETCH_H

#include "table/binary.h"

/*
 * Any context. Would sfu_fetch_start() do anything for @account? Unless
 * sfu_binaries_lock is held, the answer is only a hint.
 */
bool sfu_fetch_is_needed(const struct sfu_binary *binary, u64 account);
/*
 * Any context, with @binary held or under RCU. A walk has missed its table, or a
 * task waits for it, so its fetch goes before the others. Returns whether one is
 * in progress.
 */
bool sfu_fetch_hurry(struct sfu_binary *binary);
/* Any context. Why a walk ends that finds no table in @binary. */
enum sfu_end sfu_fetch_end_reason(const struct sfu_binary *binary);

/* Any context. Fetches get ids in the order in which they start. */
unsigned int sfu_fetches_count(void);
u64 sfu_fetches_last_id(void);
bool sfu_fetches_done_up_to(u64 id);
/* When a fetch last started or ended, in jiffies. */
unsigned long sfu_fetches_changed_at(void);

/*
 * May sleep, but does not wait for the file. Takes its own references. @mapped
 * is NULL for the vDSO.
 */
void sfu_fetch_start(struct sfu_binary *binary, struct file *mapped,
		     u64 account);
/* May sleep. Serves SFU_IOC_ANSWER2. */
int sfu_fetch_answer(struct file *device, struct sfu_answer2 *answer);
/* May sleep. Lets a new sframed try the files on which the last one failed. */
void sfu_fetch_forget_failures(void);

#endif /* _SFU_TABLE_FETCH_H */
