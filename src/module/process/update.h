/* SPDX-License-Identifier: GPL-2.0-only */
/* Brings a process's code map up to date, and starts to fetch its tables. */
#ifndef _SFU_PROCESS_UPDATE_H
#define _SFU_PROCESS_UPDATE_H

#include "process/process.h"

/*
 * May sleep, under the mmap read lock. Fetches the tables of new code, and with
 * @all_tables any other table that the process lacks.
 */
void sfu_process_update(struct sfu_process *process, bool all_tables);

#endif /* _SFU_PROCESS_UPDATE_H */
