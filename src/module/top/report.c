// SPDX-License-Identifier: GPL-2.0-only
#include <linux/uaccess.h>

#include "base/counters.h"
#include "base/features.h"
#include "base/params.h"
#include "process/jit.h"
#include "process/names.h"
#include "table/daemon.h"
#include "table/fetch.h"
#include "table/resident.h"
#include "top/report.h"

struct listing {
	struct sfu_counter __user *to;
	u32 room, count;
	bool faulted;
};

static void list(struct listing *listing, const char *prefix, const char *name,
		 u64 value)
{
	struct sfu_counter counter = { .value = value };

	snprintf(counter.name, sizeof(counter.name), "%s%s", prefix, name);
	if (listing->count < listing->room &&
	    copy_to_user(listing->to + listing->count, &counter,
			 sizeof(counter)))
		listing->faulted = true;
	listing->count++;
}

#define LIST_COUNTER(name) list(listing, "", #name, total.name);

static void list_counters(struct listing *listing)
{
	struct sfu_counters total = {};
	u64 walks = 0;
	int end;

	sfu_counters_sum(&total);
	for (end = 0; end < SFU_NR_ENDS; end++)
		walks += total.ends[end];
	list(listing, "", "walks", walks);
	for (end = 0; end < SFU_NR_ENDS; end++)
		list(listing, "end_", sfu_end_name(end), total.ends[end]);
	SFU_COUNTERS(LIST_COUNTER)
	list(listing, "", "processes", sfu_processes_count());
	list(listing, "", "jit_processes", sfu_jit_count());
	list(listing, "", "files", sfu_binaries_count());
	list(listing, "", "tables_pending", sfu_fetches_count());
	list(listing, "", "tables_resident", sfu_resident_count());
	list(listing, "", "table_bytes", sfu_resident_bytes());
	list(listing, "", "table_budget_bytes", sfu_budget_bytes());
}

u32 sfu_report_flags(void)
{
	bool runtimes = SFU_HAS_RUNTIMES && READ_ONCE(sfu_params.runtimes);

	return (sfu_is_tracking() ? SFU_STATUS_TRACKING : 0) |
	       (sfu_daemon_is_attached() ? SFU_STATUS_DAEMON : 0) |
	       (sfu_names_are_on() ? SFU_STATUS_NAMES : 0) |
	       (runtimes ? SFU_STATUS_RUNTIMES : 0);
}

int sfu_report_status(struct sfu_status *status)
{
	struct listing listing = { .to = u64_to_user_ptr(status->counters),
				   .room = status->nr_counters };

	if (status->reserved)
		return -EINVAL;
	list_counters(&listing);
	if (listing.faulted)
		return -EFAULT;
	status->nr_counters = listing.count;
	status->abi_version = SFU_ABI_VERSION;
	status->flags = sfu_report_flags();
	sfu_features_get(status);
	return 0;
}
