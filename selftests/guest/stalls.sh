#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Files and workers that stall or fail must cost no other user a stack.
# shellcheck source=selftests/lib/users.sh
. "$(dirname "$0")/../lib/users.sh"

# worker_of FILE: others are at work on the programs that this test runs.
worker_of() {
	local pid

	for pid in $(pgrep -P "$(daemon_pid)"); do
		[[ $(readlink "/proc/$pid"/fd/*) != *"/$1"* ]] || echo "$pid"
	done | grep .
}

reason_is() {
	expect "$(table_of "$1" reason)" "~" "$2"
}

stalled_workers() {
	local pid

	load always_on=1 map_wait_ms=0
	start_daemon --timeout 15
	mount_silent
	greedy 1000 map silent/1
	eventually worker_of silent/1
	pid=$(worker_of silent/1)
	eventually grep -q '^Seccomp:.2' "/proc/$pid/status"
	expect "$(grep -E '^(Uid|CapPrm|NoNewPrivs)' "/proc/$pid/status" | xargs)" = \
		"Uid: 65534 65534 65534 65534 CapPrm: 0000000000000000 NoNewPrivs: 1"
	grep -E '^Max address space +4294967296 ' "/proc/$pid/limits"
	refuses "denied" as_user 65534 ls "/proc/$pid/fd"
	greedy 1000 map silent/3
	kill -KILL "$pid"
	eventually reason_is silent/3 "the worker ran out of time"
	reason_is silent/1 "the worker (died|ran out of time)"
	greedy 1001 map silent/1 silent/3
	sframectl sync
	expect "$(grep -c 'silent/[13]: the worker' "$daemon_log")" = 2
	unmount_silent
}

others_still_wait() {
	load always_on=1
	start_daemon
	mount_silent
	# Any answer would let all wait again, so every program is met beforehand.
	greedy 1000 map "$programs/libplain.so"
	expect "$(counter waits_timed_out)" = 0
	set_parameter map_wait_ms 3000
	greedy 1000 map silent/1
	greedy 1001 map silent/3
	expect "$(counter waits_timed_out)" = 2
	unmount_silent
}

silent_files() {
	load always_on=1
	start_daemon
	mount_silent
	with_parameter map_wait_ms 3000 greedy 1000 map silent/{0..200..2}
	expect "$(counter tables_pending)" -gt 50
	set_parameter start_wait_ms 0
	set_parameter defer_ms 0
	cp "$programs/chain" new
	stack_is "$whole_chain" ./new
	stop_daemon
	refuses "in use" timeout 20 rmmod sframe_unwind
	unmount_silent
}

# The second user comes within the pause that follows a failed read.
failed_read() {
	load always_on=1
	mount_silent libplugin-sframe.so
	greedy 1000 map silent/picky
	reason_is silent/picky "cannot be read"
	greedy 0 turns silent/picky 1000 1001
	table_is_resident silent/picky
	unmount_silent
}

no_worker() {
	load always_on=1 map_wait_ms=0
	start_daemon
	cp "$programs/libplain.so" delayed.so
	prlimit --pid "$(daemon_pid)" --nofile=3:
	greedy 1000 map delayed.so
	eventually grep "delayed.so: .*Too many open files" "$daemon_log"
	prlimit --pid "$(daemon_pid)" --nofile=1024:
	eventually table_is_resident delayed.so
	let_go
}

check "a worker is confined, and its stall or death costs one file" stalled_workers
check "one user's time-out leaves others waiting for their tables" others_still_wait
check "files that never answer hold up nobody else" silent_files
check "a read that fails for one user holds up no other" failed_read
check "a file gets its table once a worker can start" no_worker
finish_in_guest
