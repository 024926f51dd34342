/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The perf maps that we write, in a directory where anyone can plant a file. All
 * of this changes the filesystem uid, and may block.
 */
#ifndef _SFRAMED_PERF_MAP_H
#define _SFRAMED_PERF_MAP_H

#include "common/control.h"

/* Returns false, having logged why, if the process's map cannot be written. */
bool perf_map_add(const struct sfu_names_request *request,
		  const struct sfu_name *names);
/* Removes our maps that are too old, or too many. */
void perf_maps_expire(void);

#endif /* _SFRAMED_PERF_MAP_H */
