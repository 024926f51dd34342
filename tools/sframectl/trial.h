/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _SFRAMECTL_TRIAL_H
#define _SFRAMECTL_TRIAL_H

#include "lib/util.h"

enum trial_result { TRIAL_WHOLE, TRIAL_CUT, TRIAL_REFUSED };

/* Has perf sample this process, and compares that with the calls it has made. */
enum trial_result trial_run(struct fault *fault);

#endif /* _SFRAMECTL_TRIAL_H */
