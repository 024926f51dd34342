// SPDX-License-Identifier: GPL-2.0-only
/* The harness keeps its list of tests per translation unit, so there is one. */
#include <kselftest_harness.h>

#include "helpers.h"

#include "decoder.h"
#include "parsers.h"
#include "properties.h"
#include "walker.h"

TEST_HARNESS_MAIN
