#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A very large table, and very many signals.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

huge() {
	running always_on=1
	# Converting it takes longer than a program waits, so have that done first.
	"$programs/greedy" map "$programs/libhuge.so" >/dev/null &
	trap 'kill $!' EXIT
	eventually table_is_resident libhuge.so
	stepped "$programs/files" as_it_is "$programs/libhuge.so" "$programs/libother.so"
	expect "$(table_of libhuge.so rows)" -ge 3000000
}

signal_storm() {
	running
	backtrace storm 100000 "$programs/libplugin.so" | note
}

check "3 million rows and 20,000 rules" huge
check "100,000 signals in malloc and dlopen" signal_storm
finish_in_guest
