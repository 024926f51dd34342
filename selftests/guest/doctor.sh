#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# sframectl doctor, on a machine that works and on machines that do not.
# shellcheck source=selftests/lib/hooks.sh
. "$(dirname "$0")/../lib/hooks.sh"

before_each() {
	running
}

# finds CHECK PATTERN: in "RESULT: FINDING" of a doctor that has no complaint.
finds() {
	sframectl doctor --json >report
	expect "$(jq .works report)" = true
	found "$@"
}

found() {
	expect "$(jq -r --arg check "$1" \
		'.checks[] | select(.check == $check) | .result + ": " + .finding' report)" "~" "$2"
}

not_set_up() {
	local command

	unload
	for command in status tables sync "explain 1"; do
		# shellcheck disable=SC2086 # two words
		refuses "run 'modprobe sframe_unwind'" sframectl $command
	done
	refuses "module: not loaded.*make install" sframectl doctor
	load
	refuses "run this as root" as_user 1000 sframectl doctor
	refuses "run this as root" as_user 1000 sframectl explain 1
	refuses "sframed is not running; run 'systemctl start" sframectl doctor
}

healthy() {
	local hooks=(/sys/module/sframe_unwind/hooks/*) event=cpu-clock

	! perf stat -e cycles true 2>&1 | grep -E '^ *[0-9,]+ +\S*cycles' || event='cycles(:p+)?'
	finds sample "^ok: a known stack came out whole$"
	found event "^ok: $event\$"
	found hooks "^ok: all ${#hooks[@]} fired$"
	found cache "^ok: /var/cache/sframe-unwind has room$"
	expect "$(ls /sys/kernel/tracing/instances)" = ""
}

deferred() {
	local held

	held=$(counter held_whole)
	finds "deferred sample" "^ok: .* whole$"
	counter_is held_whole -ge $((held + 15))
	with_parameter defer_ms 0 finds "deferred sample" "^note: .* cut$"
}

wrong_settings() {
	trap 'sysctl -q kernel.perf_event_max_stack=127' EXIT
	sysctl -q kernel.perf_event_max_stack=3
	refuses "a known stack came out cut" sframectl doctor
	set_parameter table_budget_mb 0
	refuses "no memory for tables; write -1" sframectl doctor
	unload
}

# As if the compiler had inlined the function: the hook is on one that nobody calls.
silent_hook() {
	unload
	LC_ALL=C sed 's/uprobe_dup_mmap\x00/kernel_restart\x00\x00/g' \
		"$install/sframe_unwind.ko" >sframe_unwind.ko
	install=$work load
	start_daemon
	refuses "hooks: kernel_restart never fired" sframectl doctor
	unload
}

stopped_daemon() {
	signal_daemon STOP
	refuses "stopped by a signal.*kill -CONT $(daemon_pid)'" sframectl doctor
	signal_daemon CONT
	finds daemon ^ok
}

frozen_daemon() {
	local group=/sys/fs/cgroup/doctor

	mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
	mkdir "$group"
	daemon_pid >"$group"/cgroup.procs
	echo 1 >"$group"/cgroup.freeze
	eventually grep -x "frozen 1" "$group"/cgroup.events
	refuses "sframed is in a frozen cgroup" sframectl doctor
	echo 0 >"$group"/cgroup.freeze
	finds daemon ^ok
	daemon_pid >/sys/fs/cgroup/cgroup.procs
	rmdir "$group"
}

full_cache() {
	mkdir disk
	mount -t tmpfs -o size=16M,nr_inodes=200,mode=700 none disk
	stop_daemon
	start_daemon --cache disk/cache
	# sframed makes the directory just after it has attached.
	eventually test -d disk/cache
	finds cache "^ok: disk/cache has room$"
	refuses "No space" dd if=/dev/zero of=disk/filler bs=1M
	refuses "disk/cache is on a full disk" sframectl doctor
	rm disk/filler
	refuses "No space" touch disk/{1..200}
	refuses "disk/cache is on a full disk" sframectl doctor
	stop_daemon
	umount -l disk
}

check "without the module, root or the daemon" not_set_up
check "the hooks fire, and samples are whole" healthy
check "a deferred sample is whole, unless deferral is off" with_deferral deferred
check "settings that cut stacks" wrong_settings
check "a hook that never fires" silent_hook
check "a stopped daemon" stopped_daemon
check "a frozen daemon" frozen_daemon
check "a full cache disk" full_cache
finish_in_guest
