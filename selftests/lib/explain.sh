# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For tests of "sframectl explain".

# explain ARGUMENT...: into "report".
explain() {
	sframectl explain --json "$@" >report
}

# reported FILTER PATTERN
reported() {
	expect "$(jq -r "$1" report)" "~" "$2"
}

# reasons_are PATTERN: all that the report names, in order and with spaces between.
reasons_are() {
	reported '[.stops[].reason, .programs[].reason // empty] | unique | join(" ")' "^$1\$"
}

# start_spinning COMMAND...: as $spinner, which prints a line when it has got there. It
# has the lowest priority, so that sframed can work on a single CPU.
start_spinning() {
	rm -f spinning
	in_background chrt --idle 0 "$@" >spinning
	# shellcheck disable=SC2034 # for the tests
	spinner=$!
	eventually test -s spinning
}
