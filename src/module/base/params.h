/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's parameters. They can change at any time, so use READ_ONCE(). */
#ifndef _SFU_BASE_PARAMS_H
#define _SFU_BASE_PARAMS_H

#include <linux/compiler.h>
#include <linux/minmax.h>
#include <linux/types.h>

#define SFU_MAX_MAPPINGS 65536u /* executable mappings of one process */
#define SFU_MAX_FILES 32768u /* binaries of one account */
#define SFU_MAX_PENDING 8192u /* table fetches of one account */

#ifdef SFU_NO_RUNTIMES
#define SFU_HAS_RUNTIMES false
#else
#define SFU_HAS_RUNTIMES true
#endif

struct sfu_params {
	bool always_on;
	bool runtimes;
	int table_budget_mb;
	unsigned int idle_grace_ms;
	unsigned int map_wait_ms;
	unsigned int others_wait_ms;
	unsigned int start_wait_ms;
	unsigned int defer_ms;

	/* With these, a test can reach the limits above at a small size. */
	unsigned int debug_max_mappings;
	unsigned int debug_max_files;
	unsigned int debug_max_pending;
};

extern struct sfu_params sfu_params;

/* All of these run in any context. A debug parameter can only lower a limit. */
static inline unsigned int sfu_max_mappings(void)
{
	return min(READ_ONCE(sfu_params.debug_max_mappings), SFU_MAX_MAPPINGS);
}

static inline unsigned int sfu_max_files(void)
{
	return min(READ_ONCE(sfu_params.debug_max_files), SFU_MAX_FILES);
}

static inline unsigned int sfu_max_pending(void)
{
	return min(READ_ONCE(sfu_params.debug_max_pending), SFU_MAX_PENDING);
}

static inline u64 sfu_budget_bytes(void)
{
	return (u64)READ_ONCE(sfu_params.table_budget_mb) << 20;
}

#endif /* _SFU_BASE_PARAMS_H */
