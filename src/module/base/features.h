/* SPDX-License-Identifier: GPL-2.0-only */
/* Which optional features (SFU_FEATURE_*) work on this kernel. Any context. */
#ifndef _SFU_BASE_FEATURES_H
#define _SFU_BASE_FEATURES_H

#include <uapi/sframe_unwind.h>

void sfu_feature_set(u32 feature, bool working);
void sfu_features_get(struct sfu_status *status);

#endif /* _SFU_BASE_FEATURES_H */
