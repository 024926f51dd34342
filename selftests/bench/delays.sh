#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What profiling costs the programs around it, with default settings. Prints
# "figure NAME VALUE..." lines, in a guest that counts instructions.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"

set -e
shopt -s inherit_errexit
# Let the work that follows booting finish.
sleep 10
sysctl -q kernel.randomize_va_space=0
# Waiting for the disk would count as being held.
mount -t tmpfs -o mode=755 none "$scratch"
cd "$scratch"

libraries=$(echo /usr/lib/*-linux-gnu)
bpf_program='profile:hz:99 { @[ustack(raw)] = count(); } END { clear(@); }'

figure() {
	echo "figure $*"
}

# Without the tables that the tests prepare, which a real machine would not have.
start_module() {
	load_exactly
	start_daemon --tables /nonexistent "$@"
}

# on_fresh TIMES FILE HOW UID NICE: two figures for each time, from a new copy.
on_fresh() {
	local i

	for ((i = 0; i < $1; i++)); do
		fresh "$2" new
		sleep 0.05
		delay "${@:3}" ./new
		rm new
	done
}

# The same, once, for a file that is too large to copy each time.
on_changed() {
	echo "$EPOCHREALTIME" >>"$1"
	sleep 0.05
	delay "${@:2}" "./$1"
}

behind_large_files() {
	local name

	for name in large-{1,2,3}; do
		fresh "$programs/libhuge.so" "$name"
	done
	for name in large-{1,2,3}; do
		in_background setpriv --reuid 1002 "$programs/greedy" map "$name" >/dev/null
		echo $! >>greedy.pids
	done
	on_fresh 3 "$programs/chain" start 1001 0
	let_go
	rm large-?
}

on_busy_cpu() {
	in_background "$programs/greedy" spin 0 >/dev/null
	on_fresh 3 "$programs/libplain.so" dlopen 1001 -20
	kill $!
}

# many FILE HOW [LAST]: one process meets twenty new files.
many() {
	local name

	for name in many-{1..20}; do
		fresh "$1" "$name"
	done
	sleep 0.05
	delay "$2" 1001 0 ./many-* "${@:3}"
	rm many-*
}

# row NAME COMMAND...
row() {
	local figures

	figures=$("${@:2}")
	figure "$1" "${figures//$'\n'/ }"
}

signal_any_daemon() {
	[ ! -d $parameters ] || signal_daemon "$1"
}

# The large files come last, so that their conversions need not be waited for.
rows() {
	row "$1.start" on_fresh 5 "$programs/chain" start 1001 0
	row "$1.dlopen" on_fresh 5 "$programs/libplain.so" dlopen 1001 0
	row "$1.busy" on_busy_cpu
	row "$1.execs" many /usr/bin/env start true
	row "$1.dlopens" many "$programs/libplain.so" dlopen
	row "$1.crypto" on_fresh 3 "$libraries/libcrypto.so.3" dlopen 1001 0
	signal_any_daemon STOP
	row "$1.stopped" on_fresh 3 "$programs/chain" start 1001 0
	row "$1.stopped-root" on_fresh 3 "$programs/chain" start 0 0
	signal_any_daemon CONT
	sleep 1
	row "$1.llvm" on_changed llvm.so dlopen 1001 0
	row "$1.behind" behind_large_files
}

read_from_disk() {
	find "$libraries" -name 'libLLVM.so.*' -type f -exec cp {} llvm.so \;
	delay dlopen 0 0 ./llvm.so "$libraries/libcrypto.so.3" >/dev/null
	delay start 0 0 /usr/bin/env true >/dev/null
}

# under_perf NAME UID OPTION...
under_perf() {
	start_perf "$@" -g
	# Its command is idle from here on, like "sleep".
	[ ! -d $parameters ] || sframectl sync
	sleep 2
	rows "$1"
	stop_daemon
	stop_perf "$1"
}

bystanders() {
	local private=(-e cpu-clock:u --user-callchains)

	read_from_disk
	under_perf stock 1000 "${private[@]}"
	start_module
	under_perf user 1000 "${private[@]}"
	start_module
	under_perf root 0 -e cpu-clock
}

# It is not given time to settle: its own large libraries are still to convert.
under_bpftrace() {
	in_background bpftrace -B line -e "$bpf_program"' BEGIN { printf("ready\n"); }' >"$1"
	patience=300 eventually grep -q ready "$1"
	rows "$1"
	stop_daemon
	end_background
}

# first_profilers NAME [COMMAND...]: COMMAND comes before each.
first_profilers() {
	"${@:2}"
	row "$1.perf" delay start 0 0 "$(command -v perf)" record -q -N -B --no-bpf-event \
		-o /dev/null -e cpu-clock -a -g true
	"${@:2}"
	row "$1.bpftrace" delay start 0 0 /usr/bin/bpftrace -q -o bpftrace.out \
		-e "$bpf_program BEGIN { exit(); }"
}

with_stopped_daemon() {
	start_module
	signal_daemon STOP
}

system_wide() {
	read_from_disk
	first_profilers from-disk
	first_profilers first.stock
	under_perf stock 0 -a -e cpu-clock
	start_module
	under_perf perf 0 -a -e cpu-clock
	start_module
	under_bpftrace bpftrace
	first_profilers first.stopped with_stopped_daemon
}

ranges() {
	local how

	for how in anonymous file mprotect; do
		row "$1.$how" record -e cpu-clock -g -- delay $how
	done
}

# So that no file is being read or converted while the calls are timed.
warm_up() {
	record -e cpu-clock -g -- delay start 0 0 /usr/bin/true >/dev/null
}

mappings() {
	warm_up
	ranges stock
	start_module
	warm_up
	sframectl sync
	ranges ours
}

# The time for which all tasks have run, kernel workers included.
busy_time() {
	local fields

	while read -ra fields; do
		[ "${fields[0]}" != cpu0 ] || echo "${fields[7]}"
	done </proc/schedstat
}

# open_first NAME: prints the work that it causes, and how long the caller waits.
open_first() {
	local before waited

	before=$(busy_time)
	waited=$(delay open)
	figure "$1" $(($(busy_time) - before)) "$waited"
}

# start_processes NUMBER COMMAND...
start_processes() {
	local i

	for ((i = 0; i < $1; i++)); do
		in_background "${@:2}"
	done
}

opening() {
	local cache

	start_processes 150 sleep 1000000
	start_processes 40 tail -f /dev/null
	start_processes 5 perl -e 'sleep 1000000'
	start_processes 5 python3 -c 'import ssl, sqlite3, time; time.sleep(1000000)'
	sleep 20
	open_first from-disk
	open_first stock
	for cache in cold warm; do
		start_module
		sleep 2
		open_first $cache
		expect "$(counter tables_pending)" = 0
		figure "$cache.size" "$(counter files processes)"
		# The table cache is written in the background.
		sleep 2
	done
}

for part; do
	$part
done
