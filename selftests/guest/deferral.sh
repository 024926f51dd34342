#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Samples that are held until their walk can be finished.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

before_each() {
	running
}

# counts EXPECTED HELD PERF_ARGUMENT...: "WHOLE ALL", and how many were held.
counts() {
	local before

	before=$(counter samples_held)
	record -g "${@:3}"
	expect "$(count_whole)" "~" "^$1\$"
	expect $(($(counter samples_held) - before)) -ge "$2"
	read_with report --stdio >/dev/null
}

cold_pages() {
	with_parameter defer_ms 0 record -g -e "$traced" -- "$programs/cold" "$1" 50
	expect "$(count_whole)" = "0 50"
	counts "50 50" 50 -e "$traced" -- "$programs/cold" "$1" 50
	expect "$(stacks | sort -u)" "~" "^innermost inner outer in_thread [^ ]+ [^ ]+\$"
}

swapped_out() {
	head -c 16M /dev/zero >/swap
	chmod 600 /swap
	mkswap /swap
	swapon /swap
	cold_pages swap
	swapoff /swap
}

# in_nmi HOW OPERATOR HELD
in_nmi() {
	local before whole all

	[ "$(uname -m)" = x86_64 ] || skip "the test module sends NMIs on x86-64 alone"
	taskset -c 1 "$programs/cold" "$1" 2000000000 &
	local pid=$!
	sleep 1
	before=$(counter held_whole)
	record -g -e nmi:nmi_handler -p "$pid" -- \
		taskset -c 0 insmod "$install/sfu_test.ko" nmis=50
	kill "$pid"
	rmmod sfu_test
	read -r whole all < <(count_whole)
	echo "$whole of $all whole, $(($(counter held_whole) - before)) by deferral" | note
	expect "$all" -ge 45
	expect "$whole" = "$all"
	expect $(($(counter held_whole) - before)) "$2" "$3"
}

# Some of so many tasks will share a hash, and must not be taken for each other.
crowd() {
	for _ in 1 2 3; do
		counts "1600 1600" 1600 -m 1024 -e "$traced" -- "$cold" crowd 50
	done
}

# Finishing a sample calls kfree(), and that sample misses the same page again.
samples_of_finishing() {
	local before

	before=$(counter samples_held)
	record -g -e "$traced" -e kmem:kfree -- "$cold" barred 50
	expect $(($(counter samples_held) - before)) -ge 100
	expect $(($(counter samples_held) - before)) -le 1000
}

per_thread() {
	local held

	held=$(counter samples_held)
	"$programs/cold" unmap 2000000000 &
	local pid=$!
	sleep 1
	record -g --per-thread -e cpu-clock -p "$pid" -- sleep 1
	kill "$pid"
	expect "$(stacks | grep -c innermost)" -ge 10
	expect "$(counter samples_held)" = "$held"
}

without_budget() {
	load table_budget_mb=0
	# This table is large enough not to be mapped along with the code.
	stack_is "leaf middle plugin_entry main .*" \
		"$programs/chain-sframe" dlopen "$programs/libmany-sframe.so"
	stack_is "leaf middle outer main .*" "$programs/chain-sframe" fork
	expect "$(counter held_completed)" -ge 1
	expect "$(counter table_bytes)" = 0
}

late_table() {
	load
	start_daemon
	mkfifo bytes
	"$programs/chain" input <bytes &
	local pid=$!
	exec 3>bytes
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -p "$pid" -- timeout 60 sh -c 'echo 0 >$0
		until [ "$(counter table_bytes)" = 0 ]; do sleep 0.1; done
		sleep 1 # a table is fetched again once a second at most
		echo 64 >$0; echo >&3
		until [ "$(counter held_completed)" != 0 ]; do sleep 0.1; done' \
		"$parameters/table_budget_mb"
	exec 3>&-
	expect "$(stacks)" "~" "^leaf middle outer main $start\$"
	expect "$(counter held_whole)" -ge 1
}

cold=$programs/cold
check "the module and the daemon start" counter_is daemon = 1
check "unmapped stack pages" cold_pages unmap
check "swapped-out stack pages" swapped_out
check "in NMI, at once" in_nmi warm = 0
check "in NMI, deferred" in_nmi spin -ge 40
check "an exact count, inherited" counts "800 800" 800 -e "$traced" -- "$cold" fork 200
check "an exact count, system-wide" counts "800 800" 800 -a -e "$traced" \
	--filter 'comm == "cold"' -- "$cold" fork 200
check "an exact count, in a crowd" crowd
check "an exact count, migrating" counts "200 200" 200 \
	-e syscalls:sys_enter_sched_setaffinity -- "$cold" migrate 200
check "an exact count, at exit" counts "0 1" 1 \
	-e syscalls:sys_enter_exit_group -- "$cold" exit 1
check "an exact count, at exec" counts "0 1" 1 \
	-e syscalls:sys_enter_execve -- "$cold" exec 1
check "samples that finishing causes come to an end" samples_of_finishing
check "a ring tied to no CPU is written at once" per_thread
for name in deadline disable close slots share offline; do
	check "held samples: $name" held $name
done
check "a table that was evicted" late_table
check "tables read in place" without_budget
finish_in_guest
