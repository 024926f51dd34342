#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Loading and unloading, under a profiler.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

# rounds COUNT COMMAND...: which runs all the while.
rounds() {
	local round busy=0 pids=()

	perf record -q -N -B --no-bpf-event -a -g -e cpu-clock -F 99 -e "$traced" -o /dev/null &
	pids+=($!)
	"${@:2}" &
	pids+=($!)
	"$programs/cold" unmap 2000000000 &
	pids+=($!)
	sleep 5
	for ((round = 0; round < $1; round++)); do
		insmod "$install/sframe_unwind.ko"
		test -e /dev/sframe_unwind
		kill -CONT "${pids[2]}"
		sleep 0.02
		# Often with a held sample, whose task_work it then does not run.
		kill -STOP "${pids[2]}"
		SECONDS=0
		until timeout -s KILL 60 rmmod sframe_unwind 2>errors; do
			grep -qE "in use|temporarily unavailable" errors
			busy=$((busy + 1))
			expect "$SECONDS" -lt 60
		done
	done
	kill -KILL "${pids[@]}"
	echo "$round rounds; rmmod said busy $busy times" | note
	expect "$(cat /sys/kernel/tracing/enabled_functions)" = ""
}

# Idle CPUs end grace periods at once, so what is freed too early goes soonest.
for total in 100 200 300 400 500; do
	check "$total loads and unloads in a calm" rounds 100 sleep infinity
done
for total in 100 200 300 400 500; do
	check "$total loads and unloads in a storm" rounds 100 \
		"$programs/storm" "$programs/libplugin-sframe.so"
done
finish
