/* SPDX-License-Identifier: GPL-2.0-only */
/* An end-to-end test of the module, run inside sframectl itself. */
#ifndef _CMD_SELF_TEST_H
#define _CMD_SELF_TEST_H

#include "common/util.h"

enum self_test_result { SELF_TEST_WHOLE, SELF_TEST_CUT, SELF_TEST_REFUSED };

/* Has perf sample this process, and compares that with the calls it has made. */
enum self_test_result self_test_run(struct error_message *message);

#endif /* _CMD_SELF_TEST_H */
