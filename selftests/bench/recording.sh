#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The stock-program mix, recorded with our stacks and with stack dumps.
keep_kallsyms=1
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

set -e
TIMEFORMAT=%R

SFU_REAL_TIME=1 load
start_daemon
for mode in fp dwarf; do
	record -e cpu-clock -F 199 -m 32M --call-graph $mode -- "$install/lib/mix.sh"
	seconds=$({ time perf report -i perf.data --stdio --no-inline >/dev/null 2>&1; } 2>&1)
	echo "figure recording.$mode $(stat -c %s perf.data) $seconds" \
		"$(perf script -i perf.data -G -F tid | wc -l)"
done
