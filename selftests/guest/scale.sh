#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Stacks of a process with very many code ranges, and of very many similar processes.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

before_each() {
	running
}

# Parent and child each end with a call through every range.
all_right() {
	local whole cut wrong swaps

	known_stack ranges "$1" "$programs"/relay/*.so >tally
	read -r whole cut wrong swaps <tally
	echo "$whole stacks are whole, $swaps of them through replaced code" | note
	expect "$wrong $cut" = "0 0"
	expect "$whole" -ge $((2 * $1 + 6000))
	expect "$swaps" -ge 1500
}

# These share entries of the rule cache.
alike() {
	local whole cut wrong

	known_stack alike 600 "$programs"/relay/*.so >tally
	read -r whole cut wrong _ <tally
	expect "$wrong $cut" = "0 0"
	expect "$whole" -ge 5700
}

check "600 processes with the same files at other addresses" alike
check "500 ranges, through changes and a fork" all_right 500
check "10,000 ranges, through changes and a fork" all_right 10000
finish_in_guest
