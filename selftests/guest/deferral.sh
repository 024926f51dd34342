#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Samples that are held until their walk can be finished.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"
# shellcheck source=selftests/lib/pmu.sh
. "$install/lib/pmu.sh"

before_each() {
	running
}

# The rings are tied to threads. perf ends when the last of them has exited.
record_per_thread() {
	STOP=1 "${@:3}" &
	local pid=$!
	eventually grep -q '^State:.T' "/proc/$pid/status"
	record -g --per-thread "$1" "$2" -p "$pid" -- bash -c \
		"trap 'exit 0' TERM; kill -CONT $pid; while [ -e /proc/$pid/fd/0 ]; do sleep 0.1; done"
	wait "$pid"
}

# counts EXPECTED HELD PERF_ARGUMENT...: "WHOLE ALL", and how many were held.
counts() {
	local before

	before=$(counter samples_held)
	if [ -n "$per_thread" ]; then
		record_per_thread "$3" "$4" "${@:6}"
	else
		record -g "${@:3}"
	fi
	expect "$(count_whole)" "~" "^$1\$"
	expect $(($(counter samples_held) - before)) -ge "$2"
	read_with report --stdio >/dev/null
}

cold_pages() {
	local before

	before=$(counter not_held_off)
	with_parameter defer_ms 0 counts "0 50" 0 -e "$traced" -- "$cold" "$1" 50
	counter_is not_held_off = $((before + 50))
	counts "50 50" 50 -e "$traced" -- "$cold" "$1" 50
	expect "$(stacks | sort -u)" "~" "^innermost inner outer in_thread [^ ]+ [^ ]+\$"
}

swapped_out() {
	with_swap
	cold_pages swap
}

tagged_stack() {
	[ "$(uname -m)" = aarch64 ] || skip "only arm64 ignores an address's tag here"
	[ -e /proc/sys/abi/tagged_addr_disabled ] || skip "this kernel takes no tagged addresses"
	cold_pages tagged
}

# in_nmi HOW OPERATOR MISSES
in_nmi() {
	local before whole all

	needs_nmis
	taskset -c 1 "$programs/cold" "$1" 2000000000 &
	local pid=$!
	sleep 1
	before=$(counter end_unreadable)
	record_nmis 1 50 20000 -c 1 -e sfu_test/config=0/ -p "$pid"
	kill "$pid"
	eventually unload_pmu
	read -r whole all < <(count_whole)
	echo "$whole of $all whole, $(($(counter end_unreadable) - before)) missed a page" | note
	expect "$all" -ge 45
	expect "$whole" = "$all"
	expect $(($(counter end_unreadable) - before)) "$2" "$3"
}

backwards() {
	local before

	before=$(counter not_held_event)
	record -g --overwrite -e "$traced" -- "$cold" unmap 50
	counter_is not_held_event = $((before + 50))
}

# Some of so many tasks will share a hash, and must not be taken for each other.
crowd() {
	for _ in 1 2 3; do
		counts "1600 1600" 1600 -m 1024 -e "$traced" -- "$cold" crowd 50
	done
}

# Finishing a sample causes a page fault, whose sample misses the same page again.
samples_of_finishing() {
	local held nested

	read -r held nested < <(counter samples_held not_held_nested)
	record -g -e "$traced" -e page-faults -c 1 -- "$cold" barred 50
	counter_is samples_held -ge $((held + 100))
	counter_is samples_held -le $((held + 1000))
	counter_is not_held_nested -ge $((nested + 50))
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
for per_thread in "" ", per thread"; do
	check "unmapped stack pages$per_thread" cold_pages unmap
	check "swapped-out stack pages$per_thread" swapped_out
	check "an exact count, migrating$per_thread" counts "200 200" 200 \
		-e syscalls:sys_enter_sched_setaffinity -- "$cold" migrate 200
	check "an exact count, at exit$per_thread" counts "0 1" 1 \
		-e syscalls:sys_enter_exit_group -- "$cold" exit 1
	check "an exact count, at exec$per_thread" counts "0 1" 1 \
		-e syscalls:sys_enter_execve -- "$cold" exec 1
	for name in deadline disable group close offline toggle; do
		check "held samples: $name$per_thread" held $name ${per_thread:+thread}
	done
done
per_thread=
check "a stack with a tagged address" tagged_stack
check "in NMI, at once" in_nmi warm = 0
check "in NMI, deferred" in_nmi spin -ge 40
check "an exact count, inherited" counts "800 800" 800 -e "$traced" -- "$cold" fork 200
check "an exact count, system-wide" counts "800 800" 800 -a -e "$traced" \
	--filter 'comm == "cold"' -- "$cold" fork 200
check "an exact count, in a crowd" crowd
check "samples that finishing causes come to an end" samples_of_finishing
check "a ring that is written backwards is counted" backwards
check "held samples: shares of the memory" held share
check "a table that was evicted" late_table
check "tables read in place" without_budget
finish_in_guest
