#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What sampling costs nginx. Prints "figure NAME VALUE..." lines, in a guest that
# counts instructions.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"
# shellcheck source=selftests/lib/nginx.sh
. "$install/lib/nginx.sh"

set -e
sleep 10

run_time() {
	cut -d ' ' -f 1 "/proc/$1/schedstat"
}

# serve PID...: prints the time that each runs for, during a fixed load.
serve() {
	local pid
	declare -A before

	requests socket 2000
	for pid; do
		before[$pid]=$(run_time "$pid")
	done
	requests socket 20000
	for pid; do
		printf '%s ' $(($(run_time "$pid") - before[$pid]))
	done
}

# sampled NAME OPTION...: the times of nginx and of perf, and the user frames of a sample.
sampled() {
	local rate times

	for rate in 99 999; do
		start_perf . 0 -a -e cpu-clock -F $rate "${@:2}"
		[ "$1" != ours ] || sframectl sync
		times=$(serve "$worker" "$(<pid)")
		stop_perf .
		echo "figure $1.$rate $times $(read_with script -F ip --no-inline --pid "$worker" |
			awk 'NF && $1 !~ /^ffff............$/ { frames++ } !NF { all++ } END { print frames / all }')"
	done
}

start_nginx
echo "figure alone $(serve "$worker")"
sampled fp -g
sampled dwarf --call-graph dwarf
running
sampled ours -g
