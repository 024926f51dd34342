// SPDX-License-Identifier: GPL-2.0-only
#include <linux/atomic.h>

#include "base/features.h"

/* A feature that is in neither set does not apply to this kernel. */
static atomic_t working_features, lost_features;

void sfu_feature_set(u32 feature, bool working)
{
	atomic_andnot(feature, working ? &lost_features : &working_features);
	atomic_or(feature, working ? &working_features : &lost_features);
}

void sfu_features_get(struct sfu_status *status)
{
	status->features = atomic_read(&working_features);
	status->lost_features = atomic_read(&lost_features);
}
