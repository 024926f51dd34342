#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Who waits for tables, and whose files are converted.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"

cgroups=/sys/fs/cgroup

before_each() {
	end_background
	load
	start_daemon --verbose
}

# run_fresh NAME HOW...: runs a new program, and has it load a new library.
run_fresh() {
	fresh "$programs/chain" "$1"
	fresh "$programs/libplain.so" "$1.so"
	"${@:2}" "./$1" dlopen "./$1.so" ${stays:+stays}
}

never_met() {
	sframectl sync
	expect "$(table_of "/$1" state)" = null
	expect "$(read_daemon_log | grep -c "/$1")" = 0
}

# is_left_alone HOW...: a program that is run in this way.
is_left_alone() {
	local name=unwatched-$RANDOM

	sframectl sync
	mark
	run_fresh "$name" "$@"
	never_met "$name"
	moved waits = 0
	moved tables_converted = 0
	moved tables_shared = 0
	moved files -le 0
}

are_converted() {
	eventually grep "/$1:" "$daemon_log"
	eventually grep "/$1.so:" "$daemon_log"
}

# is_watched HOW...: its files get their tables. It stays until then, since the module
# drops the request for a file that nobody maps.
is_watched() {
	local name=watched-$RANDOM

	mark
	are_converted "$name" | stays=1 run_fresh "$name" "$@"
}

# does_wait HOW...
does_wait() {
	local name=waiting-$RANDOM

	mark
	run_fresh "$name" "$@"
	are_converted "$name"
	moved waits -ge 2
	moved waits_timed_out = 0
}

private_profiler() {
	local user

	fresh /usr/bin/sleep early
	in_background setpriv --reuid "$1" ./early 1000
	start_perf private "$1" -e cpu-clock:u --user-callchains -g
	never_met early
	# perf itself, and the shell that it started.
	counter_is processes -le 2
	does_wait inside private
	for user in 0 1000 1001; do
		is_left_alone as_user "$user"
	done
	signal_daemon STOP
	mark
	run_fresh while-stopped as_user 1001
	moved waits = 0
	signal_daemon CONT
	never_met while-stopped
}

one_process() {
	fresh "$programs/chain" chosen
	fresh "$programs/chain" other
	mkfifo input
	in_background ./other input <>input
	in_background ./chosen input <>input
	eventually grep -q chosen "/proc/$!/comm"
	start_perf attached 0 -e "$traced" -g -p $!
	table_is_resident /chosen
	never_met other
	is_left_alone as_user 0
}

# Its files never answer, so waiting for them would take all of start_wait_ms.
opener_waits_for_one() {
	mount_silent
	start_perf stuck 1001 -e cpu-clock:u --user-callchains -g
	with_parameter map_wait_ms 0 inside stuck "$programs/greedy map silent/0 >stuck/said &"
	eventually grep -q ready stuck/said
	set_parameter start_wait_ms 3600000
	fresh "$programs/chain" chosen
	timeout 600 perf record -q -N -B -o perf.data -e "$traced" -g ./chosen
	expect "$(stacks)" "~" "^$whole_chain\$"
	counter_is tables_pending -ge 1
	kill "$(<silent.pid)"
	inside stuck 'kill $!'
	eventually umount silent
}

in_cgroup() {
	(
		echo "$BASHPID" >"$cgroups/$1/cgroup.procs"
		exec "${@:2}"
	)
}

one_cgroup() {
	mountpoint -q "$cgroups" || mount -t cgroup2 none "$cgroups"
	# The kernel adds perf's controller only along with some other.
	echo +memory >"$cgroups/cgroup.subtree_control"
	mkdir -p "$cgroups"/{chosen/below,other}
	start_perf cgroup 0 -a -e cpu-clock -G chosen -g
	is_watched in_cgroup chosen
	is_watched in_cgroup chosen/below
	is_left_alone in_cgroup other
	is_left_alone as_user 0
}

kernel_stacks_only() {
	start_perf kernel 0 -a -e cpu-clock -g --kernel-callchains
	is_left_alone as_user 1001
	is_left_alone inside kernel
	expect "$(counter processes tables_converted)" = "0 0"
}

system_wide_ends() {
	start_perf private 1000 -e cpu-clock:u --user-callchains -g
	start_perf wide 0 -a -e cpu-clock -g
	is_watched as_user 1001
	stop_perf wide
	eventually counter_is processes -le 2
	is_left_alone as_user 1001
	does_wait inside private
}

two_allowances() {
	start_perf wide 0 -a -e cpu-clock -g
	set_parameter others_wait_ms 3000
	does_wait as_user 1001
	set_parameter others_wait_ms 0
	is_watched as_user 1001
	moved waits = 0
	does_wait inside wide
}

# With so long a map_wait_ms, the daemon does not count as stopped meanwhile.
one_allowance_across_exec() {
	local name

	start_perf wide 0 -a -e cpu-clock -g
	for name in env-{1..5}; do
		fresh /usr/bin/env "$name"
	done
	set_parameter map_wait_ms 3600000
	set_parameter others_wait_ms 10
	# So that nothing else is new.
	warm_up env true
	warm_up mark
	signal_daemon STOP
	mark
	./env-1 ./env-{2..5} true
	moved waits = 1
	moved waits_timed_out = 1
	signal_daemon CONT
}

check "a user's private profiler leaves all others alone" private_profiler 1000
check "root's private profiler leaves all others alone" private_profiler 0
check "a profiler of one process converts its files alone" one_process
check "a profiler does not wait for another's tables" opener_waits_for_one
check "a profiler of a cgroup watches that cgroup alone" one_cgroup
check "a profiler of kernel stacks watches nobody" kernel_stacks_only
check "watching ends with the system-wide profiler" system_wide_ends
check "others_wait_ms is not for the profiler's own programs" two_allowances
check "exec does not renew others_wait_ms" one_allowance_across_exec
end_background
finish_in_guest
