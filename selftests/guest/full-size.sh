#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module's limits, and other slow cases, at their full size.
# shellcheck source=selftests/lib/users.sh
. "$(dirname "$0")/../lib/users.sh"

huge() {
	running always_on=1
	stepped "$programs/files" as_it_is "$programs/libhuge.so" "$programs/libother.so"
	expect "$(table_of libhuge.so rows)" -ge 3000000
}

signal_storm() {
	running
	backtrace storm 100000 "$programs/libplugin.so" | note
}

check "forks that fail half-way" failed_forks 3000
check "the limit on mappings" over_limit mappings 65536 "over 65536 executable mappings"
check "the limit on files" over_limit files 32768 "user 1000 has too many files"
check "the limit on pending tables" too_many_pending 8192
check "3 million rows and 20,000 rules" huge
check "100,000 signals in malloc and dlopen" signal_storm
finish_in_guest
