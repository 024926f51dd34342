#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# libsframe-unwind: JITs, and programs that unwind themselves.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

without_module() {
	unload
	refuses "sfu_backtrace: No such device" backtrace same
	refuses "sfu_jit_create: No such device" example-jit
}

before_each() {
	running
}

under_perf() {
	record -e "$traced" -g -- jit churn >/dev/null
	expect "$(stacks | sort | uniq -c)" "~" \
		"^ *300 leaf \[unknown\] enter test_churn main $start\$"
}

under_bpftrace() {
	start_bpftrace 'comm == "jit"'
	local pid=$!
	jit churn | sort >expected || echo failed >>expected
	kill -INT "$pid"
	wait "$pid"
	sed '1,/ready/d' bpf | awk -v RS= '{ $1 = ""; print substr($0, 2) }' | sort |
		diff - expected
	expect "$(wc -l <expected)" = 300
}

lines_are() {
	expect "$(wc -l <"$1")" = "$2"
}

outlasts_idleness() {
	running idle_grace_ms=200
	mkfifo samples
	jit idle <samples >answers &
	local pid=$!
	exec 3>samples
	echo >&3
	eventually lines_are answers 1
	eventually is_idle
	counter_is jit_processes = 1
	echo >&3
	eventually lines_are answers 2
	stop_daemon
	refuses "in use" rmmod sframe_unwind
	exec 3>&-
	wait "$pid"
	counter_is jit_processes = 0
}

tracks_only_one() {
	expect "$(counter tracking processes)" = "0 1"
}

tracks_one_process() {
	load idle_grace_ms=200
	start_daemon
	eventually is_idle
	mkfifo calls
	backtrace input <calls &
	local pid=$!
	exec 3>calls
	echo >&3
	eventually counter_is backtraces -gt 0
	"$programs/chain"
	tracks_only_one
	# A profiler that comes and goes leaves it so.
	stack_is "$whole_chain" "$programs/chain"
	eventually tracks_only_one
	echo >&3
	exec 3>&-
	wait "$pid"
	eventually is_idle
	eventually hooks_are_off
}

storm() {
	backtrace storm 5000 "$programs/libplugin.so" | note
}

examples() {
	expect "$(as_user 1000 example-jit | sed -E 's/.*\((\w*)\+.*/\1/; s/^\[.*/jit/' | xargs)" = \
		"print_stack jit main __libc_start_main _start"
	as_user 1000 example-profiler >profile
	expect "$(grep -c '(main+' profile) $(grep -c '(_start+' profile)" = "20 20"
}

check "without the module, calls fail with ENODEV" without_module
check "the module and the daemon start" counter_is daemon = 1
check "a JIT that keeps changing, under perf" under_perf
check "a JIT that keeps changing, under bpftrace" under_bpftrace
for name in changes no_memory eh_frame frame_pointers mapped_twice damage \
	fork_and_exec errors; do
	check "JIT: $name" jit $name
done
check "registrations outlast idleness, and hold the module" outlasts_idleness
check "sfu_backtrace() tracks its own process alone" tracks_one_process
check "sfu_backtrace() equals backtrace(), without privilege" as_user 1000 backtrace same
check "5,000 signals in malloc and dlopen" storm
check "the examples" examples
finish_in_guest
