#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Java from its start, with no option.
# shellcheck source=selftests/lib/runtimes.sh
. "$(dirname "$0")/../lib/runtimes.sh"

from_the_start() {
	record -e cpu-clock -g -- "$(jdk 21)/bin/java" -cp "$fixtures" Work loop 100
	perf_is_whole
}

check "99% of Java's stacks are whole" from_the_start
finish_with_runtimes
