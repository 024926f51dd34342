/* SPDX-License-Identifier: GPL-2.0-only */
/* Brings a process's code map up to date, and starts to fetch its tables. */
#ifndef _SFU_PROCESS_UPDATE_H
#define _SFU_PROCESS_UPDATE_H

#include "process/process.h"

enum sfu_fetch_scope {
	SFU_FETCH_NONE,
	SFU_FETCH_NEW, /* the tables of new code */
	SFU_FETCH_ALL, /* every table that the process lacks */
};

/*
 * Atomic, under the mmap write lock. The first adds @vma to the map at once, and
 * fails if that needs a table, a comparison or much memory. The caller then uses
 * the second, and has sfu_process_update() called.
 */
bool sfu_process_add_vma(struct sfu_process *process,
			 struct vm_area_struct *vma);
void sfu_process_mark_dirty(struct sfu_process *process, unsigned long start,
			    unsigned long end);

/* May sleep, under the mmap read lock. @grown is new code too, unless NULL. */
void sfu_process_update(struct sfu_process *process,
			const struct sfu_range *grown,
			enum sfu_fetch_scope scope);

/* Any context but NMI. Hurries the fetches of the tables in @within. */
void sfu_process_hurry(struct sfu_process *process,
		       const struct sfu_range *within);

extern const struct sfu_range sfu_all_addresses;

#endif /* _SFU_PROCESS_UPDATE_H */
