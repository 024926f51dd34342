#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# For SFU_MINUTES, libraries and their tables come and go, and each frame of each
# sample is checked. A stack may be cut, but it may not be wrong.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"

builds=("$programs"/relay/*.so)
libraries=(./library-{0..5}.so)

# replace LIBRARY COPY_COMMAND: "fresh" needs a conversion, and "cp" does not.
replace() {
	"$2" "${builds[RANDOM % ${#builds[@]}]}" next.so
	mv next.so "$1"
}

replace_some() {
	replace "${libraries[RANDOM % ${#libraries[@]}]}" cp
	replace "${libraries[RANDOM % ${#libraries[@]}]}" fresh
}

evict() {
	with_parameter table_budget_mb 0 sleep 1.5
}

# use_builds NUMBER: the first so many, and no others.
use_builds() {
	local i

	for i in "${!libraries[@]}"; do
		cp "${builds[i % $1]}" next.so
		mv next.so "${libraries[i]}"
	done
}

# The shrinker spares a table that was used in the last five seconds.
shrink() {
	use_builds 2
	sleep 7
	echo 2 >/proc/sys/vm/drop_caches
	use_builds "${#builds[@]}"
}

restart_daemon() {
	stop_daemon
	replace_some
	sleep 0.5
	start_daemon
}

# The program runs on, so its samples are finished after their libraries have gone.
without_waiting() {
	with_parameter map_wait_ms 0 "$@"
}

# As for BPF, the first walk is the only one.
without_holding() {
	with_parameter defer_ms 0 without_waiting "$@"
}

disturb() {
	replace_some
	"$1"
	sleep 1
	replace_some
	sleep 1
}

checked() {
	local end=$((SECONDS + ${SFU_MINUTES:-30} * 60)) rounds=0
	local name manner whole cut wrong swaps checker

	load
	start_daemon
	use_builds "${#builds[@]}"
	in_background known_stack dlopen stop "${libraries[@]}" >tally
	checker=$!
	eventually counter_is walks -gt 0
	while ((SECONDS < end || !rounds)); do
		for manner in "" without_waiting without_holding; do
			for name in evict restart_daemon shrink; do
				$manner disturb "$name"
			done
		done
		((++rounds))
	done
	touch stop
	wait "$checker"
	read -r whole cut wrong swaps <tally
	note <<-END
		stacks: $whole whole, $cut cut, $wrong wrong; $swaps through replaced code
		$((3 * rounds)) daemon restarts; tables converted, shared, evicted and shrunk: $(
			counter tables_{converted,shared,evicted,shrunk})
		samples held and completed: $(counter samples_held held_completed)
	END
	expect "$wrong" = 0
	expect "$whole" -ge $((500 * rounds))
	expect "$whole" -ge "$cut"
	expect "$swaps" -ge $((20 * rounds))
	for name in tables_{converted,shared,evicted,shrunk} held_completed; do
		counter_is "$name" -ge "$rounds"
	done
}

check "no frame is wrong, whatever happens to the tables" checked
end_background
finish_in_guest
