#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Each allocation that the module makes fails in turn, on a debug kernel.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

failslab=/sys/kernel/debug/failslab

set_fault() {
	echo "$2" >"$failslab/$1"
}

load_and_use() {
	insmod "$install/sframe_unwind.ko" always_on=1 || return 0
	"$programs/chain-sframe" fork
	example-jit >/dev/null || true
}

# The kernel counts the allocations made under a module, and fails number "interval".
in_turn() {
	local number seen=0

	if [ "$(uname -m)" = x86_64 ]; then
		set_fault require-start 0xffffffffa0000000
		set_fault require-end 0xffffffffff000000
	else
		set_fault require-start 0xffff800000000000
		set_fault require-end 0xffff800080000000
	fi
	set_fault ignore-gfp-wait N
	set_fault stacktrace-depth 12
	set_fault verbose 0
	for ((number = 1; ; number++)); do
		set_fault interval $((seen + number))
		set_fault times 1
		set_fault probability 100
		load_and_use
		set_fault probability 0
		unload
		[ "$(cat "$failslab"/times)" = 0 ] || break
		# It does not count while the interval is 1.
		seen=$((number > 1 ? seen + number : 0))
	done
	echo "$((number - 1)) allocations failed in turn" | note
	expect "$number" -gt 50
}

check "each allocation fails in turn" in_turn
finish_in_guest
