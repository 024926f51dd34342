#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What only a real processor's counters do: NMIs anywhere, and precise events.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"
# shellcheck source=selftests/lib/pmu.sh
. "$install/lib/pmu.sh"
# shellcheck source=selftests/lib/explain.sh
. "$install/lib/explain.sh"

declare -A config=([plain]=0 [PEBS]=1 [IBS]=2)

before_each() {
	running
}

# swapped_out DRIVER MODE
swapped_out() {
	local before whole all

	needs_nmis
	with_swap
	"$programs/cold" "swap-$2" 2000000000 &
	local pid=$!
	sleep 1
	before=$(counter held_whole)
	record_nmis 0 300 10000 -c 1 -e "sfu_test/config=${config[$1]}/${2:0:1}" -p "$pid"
	kill "$pid"
	read -r whole all < <(count_whole)
	echo "$whole of $all whole, $(($(counter held_whole) - before)) by deferral" | note
	expect "$all" -ge 20
	expect "$whole" = "$all"
	expect $(($(counter held_whole) - before)) -ge 10
}

entry_code() {
	local before checked in_entry

	needs_nmis
	restore_kallsyms
	ENTRY_TEXT=$(awk '$3 ~ /^__entry_text_(start|end)$/ { print $1 }' /proc/kallsyms | sort | xargs)
	shorten_kallsyms
	before=$(counter end_kernel_entry)
	ENTRY_TEXT=$ENTRY_TEXT two_chains "${config[$1]}" "$2" >counts
	read -r checked in_entry <counts
	echo "$checked stacks are right; $in_entry were taken in entry code;" \
		"$(($(counter end_kernel_entry) - before)) waited for their registers" | note
	expect "$checked" -ge "$3"
	expect "$in_entry" -ge 1
	counter_is end_kernel_entry -gt "$before"
}

# Its memory is not loaded, and the task may be about to sleep for a long time.
context_switches() {
	local before after

	needs_nmis
	taskset -c 1 perf bench sched pipe -l 2000000000 >/dev/null &
	local pid=$!
	sleep 1
	read -ra before < <(counter end_switching end_unreadable)
	record_nmis 1 5000 300 -c 1 -e sfu_test/config=0/ -C 1
	read -ra after < <(counter end_switching end_unreadable)
	# shellcheck disable=SC2046 # a list
	kill $(pgrep -P "$pid") "$pid"
	echo "$((after[0] - before[0])) samples were taken in a context switch" | note
	expect "${after[0]}" -gt "${before[0]}"
	expect "${after[1]}" = "${before[1]}"
}

# The interrupt gives up early, and the task finishes the walk.
costly_stack() {
	local before

	load_pmu
	before=$(counter end_over_budget)
	expect "$(taskset -c 0 hostile "$1" | cut -d ' ' -f 2)" = 127
	counter_is end_over_budget "$2" "$before"
}

# explaining TARGET COMMAND...: until that has ended.
explaining() {
	sframectl explain --json --duration 600 "$1" >report &
	local pid=$!
	sleep 2
	sframectl sync
	"${@:2}"
	kill -INT "$pid"
	wait "$pid"
}

# explains_nmis PATTERN COMMAND...: its reasons, while perf samples it by NMIs. A task's
# own events are off while it is switched, so this takes the whole machine.
explains_nmis() {
	local pid

	needs_nmis
	taskset -c 1 "${@:2}" >/dev/null &
	pid=$!
	sleep 1
	explaining --all record_nmis 1 5000 300 -c 1 -e sfu_test/config=0/ -C 1
	reported "[.stops[] | select(.program == \"$(</proc/"$pid"/comm)\").reason] | unique |
		join(\" \")" "^$1\$"
	# shellcheck disable=SC2046 # a list
	kill $(pgrep -P "$pid") "$pid"
}

go_on() {
	kill -CONT "$1"
	wait "$1"
}

explains_costly_stack() {
	load_pmu
	STOPS=1 taskset -c 0 hostile searches &
	eventually grep -q '^State:.T' /proc/$!/status
	explaining $! go_on $!
	reasons_are over_budget
}

check "the module and the daemon start" counter_is daemon = 1
for driver in PEBS IBS; do
	check "$driver: swapped-out stack pages, in user mode" swapped_out $driver user
	check "$driver: swapped-out stack pages, in the kernel" swapped_out $driver kernel
done
check "20,000 NMIs into system calls and page faults" entry_code plain 26000 20000
check "NMIs into system calls and page faults, as from PEBS" entry_code PEBS 5000 3000
check "NMIs into context switches" context_switches
check "a costly stack is finished later" costly_stack searches -gt
check "127 frames of JIT code need no second walk" costly_stack jit =
check "explain: kernel_entry" explains_nmis kernel_entry "$programs/chain" spin 0
# A switch comes only by way of the kernel's entry code.
check "explain: switching" explains_nmis "(kernel_entry )?switching" \
	perf bench sched pipe -l 2000000000
check "explain: over_budget" explains_costly_stack
check "the test PMU unloads" unload_pmu
finish_in_guest
