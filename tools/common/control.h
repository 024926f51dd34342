/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's control device. */
#ifndef _COMMON_CONTROL_H
#define _COMMON_CONTROL_H

#include <sys/ioctl.h>

#include <uapi/sframe_unwind.h>

#include "util.h"

/* Where sframed keeps its tables. */
#define DEFAULT_CACHE "/var/cache/sframe-unwind"

/*
 * Returns a descriptor. On failure, logs the cause and its fix, and returns -1.
 */
int device_open(const char *path);

static inline int control_open(void)
{
	return device_open(SFU_CONTROL_PATH);
}

/* The flags of its status. Logs nothing, and returns 0, if they cannot be read. */
u32 control_flags(void);

static inline struct sfu_table_data control_table(const struct blob *sframe,
						  const struct sfu_segment *code,
						  u32 nr_code)
{
	return (struct sfu_table_data){ .sframe = (uintptr_t)sframe->data,
					.sframe_size = sframe->size,
					.segments = (uintptr_t)code,
					.nr_segments = nr_code };
}

#endif /* _COMMON_CONTROL_H */
