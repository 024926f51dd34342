#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Programs that wait for their tables, and those that must not.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"

# Nothing is in the table cache, and no sample is held.
start_cold() {
	load "$@" defer_ms=0
	start_daemon --cache cache
	echo "for program in $programs/tiny/*; do \$program; done" >thousand.sh
}

thousand_in_perf() {
	start_cold
	record -e "$traced" --filter 'comm != "dash"' -g -- dash thousand.sh
	expect "$(count_whole)" = "1000 1000"
	expect "$(counter waits_timed_out)" = 0
}

# bpftrace waits for its first event much longer than the grace period.
thousand_in_bpftrace() {
	start_cold idle_grace_ms=500
	sed -i '1i sleep 3' thousand.sh
	# If it were preempted while it reads a map, the kernel would drop events.
	chrt -R -f 1 bpftrace -q -c "/usr/bin/dash thousand.sh" -e "
		tracepoint:$traced"' /comm != "dash"/ { printf("%s\n", ustack(raw)); }' >bpf
	# The root of each is the return address in _start, and nothing follows it.
	expect "$(awk -v RS= '{ print NF }' bpf | grep -c '^3$')" = 1000
	expect "$(counter waits_timed_out)" = 0
}

milliseconds() {
	local before=$EPOCHREALTIME

	"$@"
	echo $(((${EPOCHREALTIME/./} - ${before/./}) / 1000))
}

# new_program NAME [HOW...]
new_program() {
	fresh "$programs/chain" "$1"
	"${@:2}" "./$1"
}

# The daemon counts as stopped after a sixth of map_wait_ms.
only_the_first_waits() {
	local time

	signal_daemon STOP
	mark
	time=$(milliseconds new_program first inside own)
	expect "$time" -ge 450
	expect "$time" -lt 2900
	moved waits = 1
	new_program second inside own
	new_program of_root
	new_program of_user as_user 1000
	moved waits = 1
	signal_daemon CONT
}

daemon_stopped() {
	load always_on=1
	start_daemon
	start_perf own 0 -e cpu-clock -g
	# So that nothing but the new programs needs a table.
	new_program earlier as_user 1000
	mark
	sframectl sync
	with_parameter map_wait_ms 3000 only_the_first_waits
	stop_perf own
	sframectl sync
	fresh "$programs/chain" third
	set_parameter defer_ms 0
	stack_is "$whole_chain" ./third
}

# Leaves a task waiting for a table that does not come, and prints its pid.
start_waiter() {
	set_parameter map_wait_ms 3600000
	set_parameter others_wait_ms 3600000
	fresh "$programs/chain" "$1"
	signal_daemon STOP
	"./$1" >/dev/null &
	eventually grep -q 'wait.*\[sframe_unwind]' /proc/$!/stack >&2
	echo $!
}

waiters_are_free() {
	local pid

	running always_on=1
	# So that nothing but the waiter needs a table.
	expect "$(cp --version; sleep 0; grep -V; rm -f none; counter walks)" "~" .
	sframectl sync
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

	running always_on=1 {map,others}_wait_ms=3600000
	timeout 30 chrt -f 1 true
	fresh "$programs/chain" urgent
	waits=$(counter waits)
	sframectl sync
	signal_daemon STOP
	timeout 30 chrt -f 1 ./urgent
	signal_daemon CONT
	expect "$(counter waits)" -le $((waits + 1))
}

check "1,000 new programs that perf starts" thousand_in_perf
check "1,000 new programs that bpftrace starts" thousand_in_bpftrace
check "a stopped daemon holds up one program, once" daemon_stopped
check "a waiting task can be frozen, killed and let go" waiters_are_free
check "a real-time task never waits" real_time_never_waits
finish_in_guest
