#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Files and workers that stall or fail must cost no other user a stack.
# shellcheck source=selftests/lib/workers.sh
. "$(dirname "$0")/../lib/workers.sh"

reason_is() {
	expect "$(table_of "$1" reason)" "~" "$2"
}

sandbox() {
	expect "$(confined | xargs)" = "kept pthread_once sysinfo read"
}

killed_worker() {
	local id=2100000000

	padded chain program 8
	restart --tables none
	hold_worker 1000 program
	expect "$(grep -E '^(Uid|Gid|CapPrm|NoNewPrivs)' "/proc/$worker/status" | xargs)" = \
		"Uid: $id $id $id $id Gid: $id $id $id $id CapPrm: 0000000000000000 NoNewPrivs: 1"
	grep -E '^Max address space +4294967296 ' "/proc/$worker/limits"
	refuses "denied" as_user "$id" ls "/proc/$worker/fd"
	refuses "not permitted" as_user 65534 kill -KILL "$worker"
	kill -KILL "$worker"
	signal_daemon CONT
	eventually outcome_is program "the worker died: Killed"
	# The module pauses for a second before it asks again.
	sleep 1.2
	stack_is "$whole_chain" ./program
	let_go
}

late_worker() {
	restart --timeout 5
	mount_silent
	greedy 1000 map silent/1
	eventually outcome_is silent/1 "the worker ran out of time"
	unmount_silent
}

# FUSE keeps a killed reader until it answers, so those with SIGKILL pending are left out.
count_workers() {
	local pid

	signal_daemon STOP
	for pid in $(pgrep -P "$(daemon_pid)"); do
		echo "/proc/$pid/status"
	done | xargs grep -hE '^ShdPnd:.0+$' | wc -l || true
	signal_daemon CONT
}

# stall_every_worker JOBS: each of two users has more stalled files than that.
stall_every_worker() {
	restart --jobs "$1"
	stack_is "$whole_chain" "$programs/chain"
	mount_silent
	greedy 0 map silent/{1..15..2}
	greedy 1000 map silent/{17..31..2}
	# This makes them urgent, so that they may fill every slot. A recent perf would
	# stall too, when it reads their build IDs.
	with_parameter start_wait_ms 500 \
		record --no-buildid-mmap -e "$traced" -g -p "$(paste -sd , greedy.pids)" -- true
}

jobs_is_a_limit() {
	local most

	stall_every_worker "$1"
	most=$(for _ in {1..12}; do count_workers && sleep 0.25; done | sort -n | tail -n 1)
	expect "$most" = "$1"
	greedy 1001 map "$programs/libother.so"
	patience=5 eventually table_is_resident libother.so
	stack_is "$whole_chain" "$programs/twin-a"
	unmount_silent
}

newest_pid() {
	cut -d ' ' -f 5 /proc/loadavg
}

# Three slots cannot be shared evenly, so they keep changing hands. At one turn a second
# that makes 18 workers, and the test and the kernel start a few tasks too.
stalled_files_back_off() {
	local before started

	stall_every_worker 3
	sleep 3
	before=$(newest_pid)
	sleep 6
	started=$(($(newest_pid) - before))
	echo "$started tasks started" | note
	expect "$started" -le 30
	unmount_silent
}

priority_is() {
	expect "$(chrt -p "$1") $(ionice -p "$1")" "~" "$2"
}

promoted() {
	local pid

	restart --jobs 64
	set_parameter others_wait_ms 0
	stack_is "$whole_chain" "$programs/chain"
	mount_silent
	# Other work could preempt the stalled worker, so it is done beforehand.
	warm_up priority_is $$ SCHED_OTHER
	warm_up worker_of / || true
	greedy 1000 map silent/1
	eventually worker_of silent/1
	pid=$(worker_of silent/1)
	patience=10 eventually priority_is "$pid" "SCHED_IDLE.* idle$"
	record -e "$traced" -g -- timeout 1 "$programs/greedy" map silent/1 || true
	priority_is "$pid" "SCHED_OTHER.* none"
	unmount_silent
}

urgent_goes_first() {
	padded chain background 256
	restart --jobs 1 --tables none
	stack_is "$whole_chain" "$programs/chain"
	sframectl sync
	set_parameter others_wait_ms 0
	greedy 1000 map background
	eventually worker_of background
	stack_is "$whole_chain" "$programs/twin-a"
	expect "$(outcomes background)" = ""
	let_go
}

turns() {
	restart --jobs 1
	signal_daemon STOP
	greedy 1000 map "$programs"/tiny/1??
	greedy 1001 map "$programs"/tiny/2
	signal_daemon CONT
	sframectl sync
	expect "$(read_daemon_log | grep -c /tiny/)" = 101
	expect "$(grep /tiny/ "$daemon_log" | head -n 10 | grep -c /tiny/2:)" = 1
	let_go
}

silent_files() {
	load always_on=1
	start_daemon
	mount_silent
	greedy 1000 map silent/{0..200..2}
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
	eventually reason_is silent/picky "cannot be read"
	greedy 0 turns silent/picky 1000 1001
	eventually table_is_resident silent/picky
	unmount_silent
}

no_worker() {
	restart
	cp "$programs/libplain.so" delayed.so
	# Only the first file in the queue is logged, so no other may be new.
	warm_up greedy 1000 map "$programs/libplain.so"
	warm_up prlimit --version
	prlimit --pid "$(daemon_pid)" --nofile=3:
	greedy 1000 map delayed.so
	eventually grep "delayed.so: .*Too many open files" "$daemon_log"
	prlimit --pid "$(daemon_pid)" --nofile=1024:
	eventually table_is_resident delayed.so
	let_go
}

check "the sandbox allows what libraries need, and little else" sandbox
check "a worker is confined, and its death only delays its file" killed_worker
check "a worker that stalls runs out of time" late_worker
check "--jobs is a limit, and stalled files hold up no other user" jobs_is_a_limit 3
check "also with a single worker" jobs_is_a_limit 1
check "stalled files start ever fewer workers" stalled_files_back_off
check "background work has idle priority until a task waits for it" promoted
check "urgent work does not wait for background work" urgent_goes_first
check "users take turns" turns
check "files that never answer hold up nobody else" silent_files
check "a read that fails for one user holds up no other" failed_read
check "a file gets its table once a worker can start" no_worker
finish_in_guest
