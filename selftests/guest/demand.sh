#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Idleness, waiting, the budget, and sframed's cache and troubles.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

whole_chain="leaf middle outer main $start"

daemon_wakeups() {
	awk '/^voluntary/ { print $2 }' "/proc/$(cat sframed.pid)/status"
}

idle_until_used() {
	local wakeups

	load_patient idle_grace_ms=500
	start_daemon
	is_idle
	stack_is "$whole_chain" "$programs/chain"
	eventually is_idle
	hooks_are_off
	wakeups=$(daemon_wakeups)
	"$programs/chain-static"
	sleep 1
	expect "$(daemon_wakeups)" = "$wakeups"
	set_parameter always_on 1
	eventually status_is '.counters.tables_resident > 0' true
	switch_off
}

profiler_before_insmod() {
	unload
	mkfifo bytes
	record -e "$traced" -g -- "$programs/chain-sframe" input <bytes &
	local pid=$!
	exec 3>bytes
	eventually pgrep -x chain-sframe
	load_patient idle_grace_ms=500 3>&-
	sleep 3
	status_is .tracking true
	echo >&3
	exec 3>&-
	wait "$pid"
	expect "$(stacks)" "~" "^leaf middle outer main "
}

# bpftrace waits for its first event much longer than the grace period.
thousand_programs() {
	load_patient idle_grace_ms=500
	start_daemon
	start_bpftrace 'comm != "bash"'
	local pid=$!
	sleep 3
	status_is .tracking true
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

daemon_stopped() {
	load_patient always_on=1
	start_daemon
	stack_is "$whole_chain" "$programs/chain"
	expect "$(counter waits_timed_out)" = 0
	set_parameter map_wait_ms 2000
	signal_daemon STOP
	expect "$(milliseconds new_program first)" -ge 1900
	expect "$(counter waits_timed_out)" = 1
	new_program second
	expect "$(counter waits_timed_out)" = 1
	signal_daemon CONT
	set_parameter map_wait_ms 120000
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

	# So that nothing but the waiter needs a table.
	expect "$(cp --version; sleep 0; grep -V; cat /dev/null)" "~" .
	pid=$(start_waiter waiter)
	echo freezer >/sys/power/pm_test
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

	chrt -f 1 true
	cp "$programs/chain" urgent
	waits=$(counter waits)
	signal_daemon STOP
	timeout 30 chrt -f 1 ./urgent
	signal_daemon CONT
	expect "$(counter waits)" -le $((waits + 1))
}

budget_holds() {
	load_patient table_budget_mb=1 defer_ms=0
	start_daemon
	record -e cpu-clock -g -- python3 -c 'import ssl, sqlite3, decimal, ctypes, lzma, sys
ctypes.CDLL(sys.argv[1])' "$programs/libtenth.so"
	expect "$(counter tables_evicted)" -ge 1
	expect "$(counter table_bytes)" -le 1048576
	expect "$(sframectl tables --json | jq '[.tables[].bytes] | add')" -le 1048576
	# shellcheck disable=SC2016 # for the inner shell
	record -e cpu-clock -g -- bash -c 'echo 0 >$0; for ((i = 0; i < 50000; i++)); do :; done' \
		"$parameters/table_budget_mb"
	expect "$(status .ends.table_evicted)" -ge 10
	expect "$(counter table_bytes)" = 0
}

# served PROGRAM HOW: by a daemon and a module that have not seen it.
served() {
	load_patient always_on=1
	: >sframed.log
	start_daemon -v --cache cache "${@:3}"
	stack_is "$whole_chain" "$1"
	expect "$(grep "/${1##*/}:" sframed.log)" "~" "$2\$"
}

entry_of() {
	echo cache/*-"$(printf %x "$(stat -c %i "$1")")"-*.entry
}

cache_is_checked() {
	served "$programs/twin-a" converted
	served "$programs/twin-a" "from the cache"
	printf damage | dd of="$(entry_of "$programs/twin-a")" bs=1 seek=300 conv=notrunc
	served "$programs/twin-a" converted
	stack_is "$whole_chain" "$programs/twin-b"
	expect "$(grep /twin-b: sframed.log)" "~" 'converted$'
}

cache_is_bounded() {
	expect "$(du -sk cache | cut -f 1)" -gt 1100
	served "$programs/chain" . --cache-mb 1
	expect "$(du -sk cache | cut -f 1)" -le 1100
}

prepared_tables() {
	mkdir -m 755 prepared
	sframectl convert --strict "$programs/twin-a" -o prepared/0123456789abcdef.sframe
	load_patient always_on=1
	start_daemon -v --tables prepared
	cp "$programs/twin-a" twin
	"$programs/twin-a"
	expect "$(sed -n 's/.*twin-a: //p' sframed.log | tail -n 1)" = prepared
	stack_is "$whole_chain" "$programs/twin-a"
	sframectl convert "$programs/tiny/1" -o prepared/0123456789abcdef.sframe
	stack_is "$whole_chain" ./twin
	expect "$(cat sframed.log)" "~" "0123456789abcdef.sframe: a function lies outside"
	sframectl convert "$programs/twin-b" -o prepared/0123456789abcdef.sframe
	chmod 666 prepared/*
	cp "$programs/twin-a" twin-again
	stack_is "$whole_chain" ./twin-again
	expect "$(cat sframed.log)" "~" "others than root can write"
}

loaded_table() {
	load_patient idle_grace_ms=0
	sframectl convert "$programs/chain-static" -o table
	refuses "magic" sframectl load "$programs/chain-static" /etc/passwd
	sframectl load "$programs/chain-static" table
	sleep 2
	stack_is "leaf middle outer main [^ ]+ [^ ]+ _start" "$programs/chain-static"
	sframectl load --remove "$programs/chain-static"
	eventually is_idle
	refuses "no table was loaded" sframectl load --remove "$programs/chain-static"
}

names_stay_text() {
	local name=$'a "b"\n\e[31m\xff'

	load_patient always_on=1
	cp "$programs/damaged/zeros" "$name"
	"./$name"
	expect "$(sframectl tables)" "~" 'a "b"\\x0a\\x1b\[31m\\xff'
	expect "$(table_of '\xff' reason)" "~" magic
	expect "$(dmesg | grep -c $'\e')" = 0
}

check "idle until someone profiles, and again afterwards" idle_until_used
check "a profiler that is older than the module" profiler_before_insmod
check "1,000 new programs, in perf and bpftrace" thousand_programs
check "a stopped daemon holds up one program, once" daemon_stopped
check "a waiting task can be frozen, killed and let go" waiters_are_free
check "a real-time task never waits" real_time_never_waits
check "the budget holds" budget_holds
check "the cache survives damage and a false build-id" cache_is_checked
check "the cache is bounded" cache_is_bounded
check "prepared tables" prepared_tables
check "sframectl load" loaded_table
check "file names stay text" names_stay_text
finish_in_guest
