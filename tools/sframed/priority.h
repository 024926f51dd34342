/* SPDX-License-Identifier: GPL-2.0-only */
/* What the kernel's schedulers do with a worker. */
#ifndef _SFRAMED_PRIORITY_H
#define _SFRAMED_PRIORITY_H

#include "common/util.h"

/* If @idle, the process gets only the CPU and disk time that others leave. */
void priority_set(pid_t pid, bool idle);
/* False for a process that runs, or only waits for a CPU. */
bool is_asleep(pid_t pid);

#endif /* _SFRAMED_PRIORITY_H */
