#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Prints "figure NAME VALUE" lines, in a guest that counts instructions.
keep_kallsyms=1
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"
# shellcheck source=selftests/lib/pmu.sh
. "$install/lib/pmu.sh"

set -e
export PYTHONHASHSEED=1
# Let the work that follows booting finish.
sleep 10
sysctl -q kernel.randomize_va_space=0

figure() {
	echo "figure $*"
}

operations() {
	local name

	for name in spawn map map-code; do
		figure "$name.$1" "$(cost $name)"
	done
}

# samples NAME PROGRAM
samples() {
	local frames

	for frames in 8 32 127; do
		figure "sample.$1.$frames" "$($2 sample $frames)"
	done
}

# taking_turns NAME PROGRAM FRAMES
taking_turns() {
	sysctl -q kernel.randomize_va_space=2
	figure "sample.$1.turns" "$($2 turns "$3" 200)"
	figure "sample.$1.forks" "$($2 forks "$3" 200)"
	sysctl -q kernel.randomize_va_space=0
}

# Without a stack, and then with the kernel's own.
stock_samples() {
	figure sample.bare "$(cost sample 0)"
	taking_turns bare cost 0
	figure sample.bare.go "$(cost under 0 cost-go)"
	samples stock cost-fp
	taking_turns stock cost-fp 32
	figure sample.stock.go "$(cost under 1 cost-go)"
}

our_samples() {
	samples ours cost
	samples ours-on-fp cost-fp
	figure sample.first.32 "$(cost first 32)"
	taking_turns ours cost 32
	figure sample.ours.go "$(cost under 1 cost-go)"
}

# real NAME COMMAND...
real() {
	local walks frames

	figure "real.$1.bare" "$(cost program 0 "${@:2}")"
	read -r walks frames < <(status '.counters | "\(.walks) \(.frames)"')
	figure "real.$1" "$(cost program 1 "${@:2}")" \
		"$(status ".counters | (.frames - $frames) / (.walks - $walks)")"
}

start_processes() {
	local i

	for ((i = 0; i < $1; i++)); do
		"${@:2}" &
		echo $! >>processes
	done
}

other_work() {
	operations stock
	load
	start_daemon
	operations idle
	figure memory.idle "$(cat /sys/module/sframe_unwind/coresize)"
	set_parameter always_on 1
	sframectl sync
	operations profiling
}

walks() {
	stock_samples
	load always_on=1 map_wait_ms=600000
	start_daemon
	our_samples
	real python3 python3 -c 'import json, re, decimal, argparse'
	real sqlite3 sqlite3 :memory: \
		'select count(distinct hex(value * value)) from generate_series(1, 30000)'
	real c++ bpftrace --no-warnings --emit-elf /dev/null -e 'BEGIN { @[1] = hist(2); }'
}

own_stack() {
	local frames unwinder

	load map_wait_ms=600000
	start_daemon
	for frames in 8 32 127; do
		for unwinder in sfu libgcc libunwind; do
			figure "$unwinder.$frames" "$(cost $unwinder $frames)"
		done
	done
}

growth() {
	figure sample.bare "$(cost sample 0)"
	load always_on=1 map_wait_ms=600000
	start_daemon
	figure growth.mappings.100 "$(cost sample 32 100)"
	figure growth.mappings.1000 "$(cost sample 32 1000)"
	figure growth.rows.small "$(cost sample 32 0 "$programs/libtenth.so")"
	figure growth.rows.large "$(cost sample 32 0 "$programs/libhuge.so")"
	load always_on=1 table_budget_mb=0 defer_ms=0
	figure hostile.in-place "$(cost-sframe hostile)"

	unload
	start_processes 150 sleep 1000000
	start_processes 40 tail -f /dev/null
	start_processes 5 perl -e 'sleep 1000000'
	start_processes 5 python3 -c 'import ssl, sqlite3, time; time.sleep(1000000)'
	sleep 20
	load always_on=1
	start_daemon
	figure growth.processes.200 "$(cost sample 32)"
	start_processes 1800 busybox sleep 1000000
	sleep 5
	figure growth.processes.2000 "$(cost sample 32)"
}

# The PMU's whole interrupt, on each costly stack: instructions, and frames.
interrupts() {
	local stack

	load always_on=1 map_wait_ms=600000
	start_daemon
	load_pmu
	for stack in rows registers searches jit jits emulated beside; do
		figure "interrupt.$stack" "$(hostile $stack)"
	done
	cat "$install/bin/hostile-stripped" - <<<changed >new
	chmod +x new
	set_parameter map_wait_ms 0
	set_parameter start_wait_ms 0
	signal_daemon STOP
	figure interrupt.copy "$(./new long)"
	load always_on=1 table_budget_mb=0
	figure interrupt.in-place "$(hostile rows)"
}

for part; do
	$part
done
