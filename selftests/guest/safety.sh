#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What one user does must cost no other user a stack, a secret or a mount.
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

whole_chain="leaf middle outer main $start"

# greedy UID[:FILE_OWNER] ARGUMENT...: leaves it running, until let_go.
greedy() {
	: >said
	setpriv --ruid "${1%:*}" --euid "${1#*:}" "$programs/greedy" "${@:2}" >said &
	echo $! >>greedy.pids
	until grep -q ready said; do
		kill -0 $!
		sleep 0.1
	done
}

let_go() {
	xargs kill <greedy.pids
	rm greedy.pids
}

table_is_resident() {
	expect "$(table_of "$1" state)" = resident
}

new_program_is_whole() {
	cp "$programs/chain" new
	stack_is "$whole_chain" ./new
}

# It is the first to map the library, and does so before any table is read.
private_sframe() {
	local budget

	for budget in 64 0; do
		load_patient table_budget_mb="$budget"
		greedy 1000 scribble "$programs/libplugin-sframe.so"
		stack_is "leaf middle plugin_inner plugin_entry main .*" \
			"$programs/chain-sframe" dlopen "$programs/libplugin-sframe.so"
		let_go
	done
}

# The first to map a file lends it for reading, with whatever flags.
direct_io() {
	load_patient always_on=1
	cp "$programs/libplugin-sframe.so" direct.so
	greedy 1000 direct direct.so
	eventually table_is_resident direct.so
	let_go
}

forged_build_id() {
	load_patient always_on=1
	start_daemon --cache cache
	install -o 1000 "$programs/twin-b" forged
	as_user 1000 ./forged
	expect "$(table_of forged source)" = sframed
	stack_is "$whole_chain" "$programs/twin-a"
}

execute_only() {
	local entry

	install -m 711 "$programs/chain" secret
	sleep 0.1
	mkfifo -m 666 silence
	setpriv --reuid 1000 --regid 1000 --clear-groups sh -c 'exec ./secret input' <>silence &
	local pid=$!
	eventually grep -q pipe_read "/proc/$pid/stack"
	sframectl sync
	entry=$(echo cache/*-"$(printf %x "$(stat -c %i secret)")"-*.entry)
	test -s "$entry"
	refuses "denied" as_user 1000 cat "$entry"
	refuses "denied" as_user 1000 ls "/proc/$(cat sframed.pid)/fd"
	refuses "may not inspect" as_user 1000 sframectl stack "$pid"
	refuses "denied" as_user 1000 sframectl convert secret -o /dev/null
	kill "$pid"
}

# unmounts SIGNAL: for the daemon, which gets none of the work done if stopped.
unmounts() {
	mkdir -p disk
	mount -t tmpfs none disk
	cp "$programs/chain" "$programs/libplugin-sframe.so" disk
	set_parameter map_wait_ms 500
	signal_daemon "$1"
	disk/chain dlopen disk/libplugin-sframe.so
	eventually umount disk
	signal_daemon CONT
}

# worker_of FILE: others are at work on the programs that this test runs.
worker_of() {
	local pid

	for pid in $(pgrep -P "$(cat sframed.pid)"); do
		[[ $(readlink "/proc/$pid"/fd/*) != *"/$1"* ]] || echo "$pid"
	done | grep .
}

reason_is() {
	expect "$(table_of "$1" reason)" "~" "$2"
}

mount_silent() {
	mkdir -p silent
	"$programs/silent" silent "$programs/${1:-libtenth.so}" &
	echo $! >silent.pid
	eventually test -e silent/0
}

unmount_silent() {
	kill "$(cat silent.pid)"
	let_go
	eventually umount silent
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
	expect "$(grep -c 'silent/[13]: the worker' sframed.log)" = 2
	unmount_silent
}

others_still_wait() {
	load_patient always_on=1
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
	greedy 1000 map silent/{0..200..2}
	set_parameter map_wait_ms 120000
	expect "$(counter tables_pending)" -gt 50
	set_parameter start_wait_ms 0
	set_parameter defer_ms 0
	new_program_is_whole
	stop_daemon
	refuses "in use" timeout 20 rmmod sframe_unwind
	unmount_silent
}

too_many_pending() {
	load start_wait_ms=0 map_wait_ms=120000
	mount_silent
	greedy 1000 map silent/{0..16400..2}
	set_parameter always_on 1
	eventually status_is ".counters.requests_over_limit > 0" true
	dmesg | grep "user 1000 has too many tables pending"
	expect "$(counter tables_pending)" -lt 8300
	cp "$programs/libplugin-sframe.so" patient.so
	greedy 1001 map patient.so
	table_is_resident patient.so
	unmount_silent
}

# The second user comes within the pause that follows a failed read.
failed_read() {
	load_patient always_on=1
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
	prlimit --pid "$(<sframed.pid)" --nofile=3:
	greedy 1000 map delayed.so
	eventually grep "delayed.so: .*Too many open files" sframed.log
	prlimit --pid "$(<sframed.pid)" --nofile=1024:
	eventually table_is_resident delayed.so
	let_go
}

budget_share() {
	local copy

	load always_on=1 table_budget_mb=8
	start_daemon
	install -o 1001 "$programs/libtenth.so" modest.so
	for copy in {a..l}; do
		install -o 1000 "$programs/libtenth.so" "greedy-$copy.so"
	done
	greedy 1001 map modest.so
	sframectl sync
	greedy 1000 map greedy-?.so
	sframectl sync
	expect "$(counter tables_evicted)" -ge 1
	expect "$(sframectl tables --json |
		jq -r '.tables[] | select(.state == "evicted") | .file' | grep -vc greedy-)" = 0
	let_go
}

# over_limit WHAT COUNT MESSAGE: the files are root's, as the next program's are.
over_limit() {
	load_patient
	sysctl -q vm.max_map_count=200000
	greedy 1000:0 "$1" "$2"
	set_parameter always_on 1
	eventually status_is ".counters.$1_over_limit > 0" true
	stack_is "leaf middle outer main .*" "$programs/chain-sframe"
	dmesg | grep "$3"
	expect "$(counter files)" -lt 33000
	let_go
}

# Such a child's address space is left with entries that are not its own.
failed_forks() {
	load always_on=1
	as_user 1000 "$programs/failed_fork" 3000
	set_parameter idle_grace_ms 0
	switch_off
}

check "a private copy of .sframe is nobody else's table" private_sframe
check "nor is that of a file with a forged build-id" forged_build_id
check "a file that may only be run stays unreadable" execute_only
check "a filesystem can be unmounted" unmounts CONT
check "also while the daemon is stopped" unmounts STOP
check "a worker is confined, and its stall or death costs one file" stalled_workers
check "one user's time-out leaves others waiting for their tables" others_still_wait
check "files that never answer hold up nobody else" silent_files
check "a user who overfills the budget loses their own tables" budget_share
check "a file that is mapped for direct I/O gets its table" direct_io
check "a read that fails for one user holds up no other" failed_read
check "a file gets its table once a worker can start" no_worker
check "forks that fail half-way" failed_forks
check "the limit on mappings" over_limit mappings 66000 "over 65536 executable mappings"
check "the limit on files" over_limit files 33500 "user 1000 has too many files"
check "the limit on pending tables" too_many_pending
finish_in_guest
