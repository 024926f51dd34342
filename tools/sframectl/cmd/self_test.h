/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _CMD_SELF_TEST_H
#define _CMD_SELF_TEST_H

#include "common/util.h"

enum trial_result { TRIAL_WHOLE, TRIAL_CUT, TRIAL_REFUSED };

/* Has perf sample this process, and compares that with the calls it has made. */
enum trial_result trial_run(struct fault *fault);

#endif /* _CMD_SELF_TEST_H */
