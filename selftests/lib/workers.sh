# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For tests of sframed's workers and cache.

# shellcheck source=selftests/lib/users.sh
. "$(dirname "${BASH_SOURCE[0]}")/users.sh"

# A case that fails must leave no stalled file behind, or all later ones would too.
before_each() {
	trap '[ ! -e greedy.pids ] || cat ./*.pid* | xargs kill || true' EXIT
}

# outcomes NAME: what "sframed -v" has logged for the files that match NAME.
outcomes() {
	read_daemon_log | sed -nE "s#^sframed: .*/$1: ##p"
}

outcome_is() {
	expect "$(outcomes "$1" | tail -n 1)" "~" "^$2\$"
}

# The module drops the request for a file that nobody maps, so perf must still be running.
wait_for_perfs_tables() {
	stack_of sframectl sync
}

# Spares each case the conversion of perf and of the other tools.
cache_the_tools() {
	load always_on=1
	start_daemon --cache "$scratch/tools"
	wait_for_perfs_tables
	warm_up status .daemon
}

# restart OPTION...: a module and a daemon that know only what is in ./cache.
restart() {
	[ -e "$scratch/tools" ] || cache_the_tools
	unload
	[ -e cache ] || cp -a "$scratch/tools" cache
	load always_on=1
	start_daemon -v --cache cache "$@"
}

# link_of FILE: the cache's link for it.
link_of() {
	compgen -G "cache/$(stat -c %i "$1").*.link"
}

needs_io_accounting() {
	[ -e /proc/self/io ] || skip "this kernel does not count the bytes that a process reads"
}

# By the daemon, and by the workers that have ended.
bytes_read() {
	awk '$1 == "rchar:" { print $2 }' "/proc/$(daemon_pid)/io"
}

# A file that changed within the last clock tick has no identity to cache it by.
let_clock_tick() {
	sleep 0.1
}

# padded PROGRAM COPY MIB: a copy that takes a while to read.
padded() {
	cp "$programs/$1" "$2"
	truncate -s "$3M" "$2"
	let_clock_tick
}

# other_table FILE NUMBER: lengthens its code, so that it shares no table with copies.
other_table() {
	python3 -IS - "$@" <<-'PYTHON'
		import struct, sys
		with open(sys.argv[1], "r+b") as file:
		    head = bytearray(file.read(4096))
		    at = next(at for at in range(64, 4096, 56) if head[at:at + 5] == b"\1\0\0\0\5")
		    size = struct.unpack_from("<Q", head, at + 32)[0] + 4 * int(sys.argv[2])
		    struct.pack_into("<QQ", head, at + 32, size, size)
		    file.seek(0)
		    file.write(head)
	PYTHON
}

# worker_of FILE: the one that has it open. Others work on this test's own programs.
worker_of() {
	local pid fd

	for pid in $(pgrep -P "$(daemon_pid)"); do
		for fd in "/proc/$pid"/fd/*; do
			[[ $fd -ef $1 ]] && echo "$pid" && return
		done
	done
	return 1
}

is_confined() {
	grep -q '^Seccomp:.2' "/proc/$1/status"
}

# hold_worker UID FILE: maps a padded file, and stops the daemon while $worker reads
# it. That then hashes it, enters the sandbox, and waits to be told to convert it.
# The daemon must have no prepared tables, or another worker would look for one.
hold_worker() {
	local deadline=$((SECONDS + patience))

	# So that the programs below need no worker of their own.
	warm_up greedy "$1" map "$programs/libplain.so"
	warm_up let_go
	warm_up worker_of / || true
	signal_daemon STOP
	greedy "$1" map "$2"
	signal_daemon CONT
	until worker=$(worker_of "$2"); do
		((SECONDS < deadline))
	done
	signal_daemon STOP
	eventually is_confined "$worker"
}
