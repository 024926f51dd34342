#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Each allocation that the module makes fails in turn, on a debug kernel.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

one_scenario=1
failslab=/sys/kernel/debug/failslab
fail_pages=/sys/kernel/debug/fail_page_alloc

# set_faults DIRECTORY NAME=VALUE...
set_faults() {
	local setting

	for setting in "${@:2}"; do
		echo "${setting#*=}" >"$1/${setting%=*}"
	done
}

prepare() {
	local directory start=0xffff800000000000 end=0xffff800080000000

	[ "$(uname -m)" != x86_64 ] || start=0xffffffffa0000000 end=0xffffffffff000000
	for directory in $failslab $fail_pages; do
		set_faults "$directory" require-start="$start" require-end="$end" \
			stacktrace-depth=10 ignore-gfp-wait=N verbose=0
	done
	# This sends a large kvmalloc() to vmalloc(), which a failing slab can stop.
	set_faults "$fail_pages" min-order=3 times=-1 probability=100
	# The kernel's count of allocations stands still while the interval is 1.
	echo 0 >counted
}

# fail_at NUMBER: that allocation from now is to fail. It stays pending until then.
fail_at() {
	local interval=1

	if (($1 > 1)); then
		interval=$(($(<counted) + $1))
		echo "$interval" >counted
	fi
	set_faults "$failslab" interval="$interval" times=1
}

has_failed() {
	[ "$(<"$failslab"/times)" = 0 ]
}

# attempt ACTION TIDY
attempt() {
	set_faults "$failslab" probability=100
	"$1" || true
	set_faults "$failslab" probability=0
	"$2"
}

# in_turn AT_LEAST ACTION TIDY
in_turn() {
	local number=0

	"$3"
	while ((number == 0)) || has_failed; do
		fail_at $((++number))
		attempt "${@:2}"
	done
	echo "$((number - 1)) allocations failed in turn" | note
	expect "$number" -gt "$1"
	# Use up the pending failure, so that the count is known again.
	until has_failed; do
		attempt "${@:2}"
	done
}

insert() {
	insmod "$install/sframe_unwind.ko"
}

remove() {
	unload
	expect "$(cat /sys/kernel/tracing/enabled_functions)" = ""
}

# A worker does it, and tries again after a failure.
switch_on() {
	set_parameter always_on 1
	eventually counter_is processes -gt 0
}

# A copy is a file that the module has not met.
new_copies() {
	rm -f chain chain-sframe
	cp "$programs"/{chain,chain-sframe} .
}

has_table() {
	./chain
	expect "$(table_of "$work/chain" state)" = resident
}

# A failure may delay a file's table, but not for good.
table_comes() {
	eventually has_table
	new_copies
}

own_table() { ./chain-sframe fork; }
converted_table() { ./chain; }
moved_code() { "$programs/files" anonymous_copy "$programs/libplain.so"; }
jit_table() { example-jit >/dev/null; }
cold_stack() { "$programs/cold" unmap 2; }

start_profiling() {
	load_exactly map_wait_ms=5000 start_wait_ms=5000 defer_ms=5000 idle_grace_ms=0
	start_daemon
	perf record -q -N -B --no-bpf-event -a -g -e "$traced" -o /dev/null &
	echo $! >perf.pid
	eventually counter_is tracking = 1
	sframectl sync
	new_copies
}

recovers() {
	expect "$(counter allocations_failed)" -gt 0
	kill "$(<perf.pid)"
	eventually is_idle
	set_parameter map_wait_ms 120000
	set_parameter start_wait_ms 120000
	stack_is "$whole_chain" "$programs/chain"
}

# For the scripts that follow in the same boot.
stop_failing() {
	set_faults "$failslab" probability=0
	set_faults "$fail_pages" probability=0
}

trap stop_failing EXIT
check "allocations can be made to fail" prepare
check "while loading" in_turn 10 insert remove
check "the module loads" load_exactly idle_grace_ms=0 start_wait_ms=5000
check "while switching on" in_turn 10 switch_on switch_off
check "a profiler starts" start_profiling
check "while profiling: converted_table" in_turn 2 converted_table table_comes
for action in own_table moved_code jit_table cold_stack; do
	check "while profiling: $action" in_turn 2 $action new_copies
done
check "all is given back, and stacks are whole again" recovers
finish_in_guest
