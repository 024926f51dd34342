/* SPDX-License-Identifier: GPL-2.0-only */
/* For --names: a process that takes names from the module and writes perf maps. */
#ifndef _SFRAMED_NAMES_H
#define _SFRAMED_NAMES_H

#include "common/util.h"

/* It ends with the daemon. Returns false, having logged why, if it cannot start. */
bool names_start(int control);
/* Has that process ended? */
bool names_have_failed(void);

#endif /* _SFRAMED_NAMES_H */
