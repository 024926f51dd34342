#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What one user does must cost no other user a stack, a secret or a mount.
# shellcheck source=selftests/lib/workers.sh
. "$(dirname "$0")/../lib/workers.sh"

# It is the first to map the library, and does so before any table is read.
private_sframe() {
	local budget

	for budget in 64 0; do
		load table_budget_mb="$budget"
		greedy 1000 scribble "$programs/libplugin-sframe.so"
		stack_is "leaf middle plugin_inner plugin_entry main .*" \
			"$programs/chain-sframe" dlopen "$programs/libplugin-sframe.so"
		let_go
	done
}

# The first to map a file lends it for reading, with whatever flags.
direct_io() {
	load always_on=1
	cp "$programs/libplugin-sframe.so" direct.so
	greedy 1000 direct direct.so
	eventually table_is_resident direct.so
	let_go
}

forged_build_id() {
	load always_on=1
	start_daemon --cache cache
	install -o 1000 "$programs/twin-b" forged
	greedy 1000 map forged
	sframectl sync
	expect "$(table_of forged source)" = sframed
	let_go
	stack_is "$whole_chain" "$programs/twin-a"
}

execute_only() {
	local entry

	load always_on=1
	start_daemon --cache cache
	install -m 711 "$programs/chain" secret
	sleep 0.1
	mkfifo -m 666 silence
	setpriv --reuid 1000 --regid 1000 --clear-groups sh -c 'exec ./secret input' <>silence &
	local pid=$!
	eventually grep -q pipe_read "/proc/$pid/stack"
	sframectl sync
	eventually link_of secret
	entry=$(link_of secret)
	test -s "$entry"
	refuses "denied" as_user 1000 cat "$entry"
	refuses "denied" as_user 1000 ls "/proc/$(daemon_pid)/fd"
	refuses "may not inspect" as_user 1000 sframectl stack "$pid"
	refuses "denied" as_user 1000 sframectl convert secret -o /dev/null
	kill "$pid"
}

# unmounts SIGNAL: for the daemon, which gets none of the work done if stopped.
unmounts() {
	running always_on=1
	mkdir disk
	mount -t tmpfs none disk
	cp "$programs/chain" "$programs/libplugin-sframe.so" disk
	signal_daemon "$1"
	disk/chain dlopen disk/libplugin-sframe.so
	eventually umount disk
	signal_daemon CONT
}

budget_share() {
	local copy

	load always_on=1 table_budget_mb=8
	start_daemon
	# The files are all root's: it is the mapping that counts.
	cp "$programs/libtenth.so" modest.so
	for copy in {1..12}; do
		cp modest.so "greedy-$copy.so"
		other_table "greedy-$copy.so" "$copy"
	done
	greedy 1001 map modest.so
	sframectl sync
	greedy 1000 map greedy-*.so
	sframectl sync
	expect "$(counter tables_evicted)" -ge 1
	expect "$(sframectl tables --json |
		jq -r '.tables[] | select(.state == "evicted") | .file' | grep -vc greedy-)" = 0
	let_go
}

check "a private copy of .sframe is nobody else's table" private_sframe
check "nor is that of a file with a forged build-id" forged_build_id
check "a file that may only be run stays unreadable" execute_only
check "a filesystem can be unmounted" unmounts CONT
check "also while the daemon is stopped" unmounts STOP
check "a user who overfills the budget loses their own tables" budget_share
check "a file that is mapped for direct I/O gets its table" direct_io
finish_in_guest
