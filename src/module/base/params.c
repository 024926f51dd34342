// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cache.h>

#include "base/params.h"

struct sfu_params sfu_params __read_mostly = {
	.runtimes = true,
	.table_budget_mb = -1, /* replaced at init, by the machine's size */
	.idle_grace_ms = 30000,
	.map_wait_ms = 3000,
	.others_wait_ms = 10,
	.start_wait_ms = 10000,
	.defer_ms = 100,
	.debug_max_mappings = SFU_MAX_MAPPINGS,
	.debug_max_files = SFU_MAX_FILES,
	.debug_max_pending = SFU_MAX_PENDING,
};
