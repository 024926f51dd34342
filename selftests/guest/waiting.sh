#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Programs that wait for their tables, and those that must not.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

# bpftrace waits for its first event much longer than the grace period.
thousand_programs() {
	load idle_grace_ms=500
	start_daemon
	start_bpftrace 'comm != "bash"'
	local pid=$!
	sleep 3
	counter_is tracking = 1
	set_parameter defer_ms 0
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" --filter 'comm != "dash"' -g -- \
		dash -c 'for program in $0/*; do $program; done' "$programs/tiny"
	kill -INT "$pid"
	wait "$pid"
	expect "$(count_whole)" = "1000 1000"
	# The root of each is the return address in _start, and nothing follows it.
	expect "$(sed '1,/ready/d' bpf | awk -v RS= '{ print NF }' | grep -c '^3$')" = 1000
	expect "$(counter waits_timed_out)" = 0
}

milliseconds() {
	local before=$EPOCHREALTIME

	"$@"
	echo $(((${EPOCHREALTIME/./} - ${before/./}) / 1000))
}

new_program() {
	cp "$programs/chain" "$1"
	"./$1"
}

only_the_first_waits() {
	signal_daemon STOP
	expect "$(milliseconds new_program first)" -ge 2900
	expect "$(counter waits_timed_out)" = 1
	new_program second
	expect "$(counter waits_timed_out)" = 1
	signal_daemon CONT
}

daemon_stopped() {
	load always_on=1
	start_daemon
	stack_is "$whole_chain" "$programs/chain"
	expect "$(counter waits_timed_out)" = 0
	with_parameter map_wait_ms 3000 only_the_first_waits
	sframectl sync
	cp "$programs/chain" third
	stack_is "$whole_chain" ./third
}

# Leaves a task waiting for a table that does not come, and prints its pid.
start_waiter() {
	set_parameter map_wait_ms 600000
	cp "$programs/chain" "$1"
	signal_daemon STOP
	"./$1" >/dev/null &
	eventually grep -q 'sfu_wait_for_tables' /proc/$!/stack >&2
	echo $!
}

waiters_are_free() {
	local pid

	running always_on=1
	# So that nothing but the waiter needs a table.
	expect "$(cp --version; sleep 0; grep -V; rm -f none; counter walks)" "~" .
	pid=$(start_waiter waiter)
	echo freezer >/sys/power/pm_test
	echo 0 >/sys/module/suspend/parameters/pm_test_delay
	echo freeze >/sys/power/state
	kill -KILL "$pid"
	eventually has_ended "$pid"
	signal_daemon CONT
	pid=$(start_waiter orphan)
	stop_daemon
	eventually has_ended "$pid"
	new_program without_daemon
	start_daemon
	stack_is "$whole_chain" ./without_daemon
}

real_time_never_waits() {
	local waits

	running always_on=1
	timeout 30 chrt -f 1 true
	cp "$programs/chain" urgent
	waits=$(counter waits)
	signal_daemon STOP
	timeout 30 chrt -f 1 ./urgent
	signal_daemon CONT
	expect "$(counter waits)" -le $((waits + 1))
}

check "1,000 new programs, in perf and bpftrace" thousand_programs
check "a stopped daemon holds up one program, once" daemon_stopped
check "a waiting task can be frozen, killed and let go" waiters_are_free
check "a real-time task never waits" real_time_never_waits
finish_in_guest
