#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Everything at once, for SFU_MINUTES. Single programs may fail; the kernel may not.
keep_kallsyms=1
# shellcheck source=selftests/lib/guest.sh
. "$(dirname "$0")/../lib/guest.sh"

cgroups=/sys/fs/cgroup

# keep PAUSE ACTION: does it again and again, and notes each time that it worked.
keep() {
	(
		set +e
		until [ -e stop ]; do
			! "$2" >>"$2.log" 2>&1 || echo "$2" >>actions
			sleep "$1"
		done
	) &
}

in_cgroup() {
	(
		echo "$BASHPID" >"$cgroups/$1/cgroup.procs"
		exec "${@:2}"
	)
}

sample_with_perf() {
	local events=(-e "cpu-clock/period=50000000/" -e "$traced")

	# With the debug kernel's options, a PMU interrupt is an NMI on arm64.
	if [ "$(uname -m)" = x86_64 ]; then
		events+=(-e nmi:nmi_handler)
	else
		events+=(-e cycles/period=50000000/)
	fi
	perf record -q -N -B --no-bpf-event -a -g "${events[@]}" -o /dev/null -- sleep 40
}

# By turns, since a timer cannot be opened while a CPU is offline.
sample_with_bpf() {
	profile-libbpf -U -F 19 30 >/dev/null
	bpftrace -q -e "tracepoint:$traced { @[ustack(raw)] = count(); }
		interval:s:30 { clear(@); exit(); }" >/dev/null
}

send_nmis() {
	[ "$(uname -m)" = x86_64 ] || return 0
	taskset -c 0 insmod "$install/sfu_test.ko" nmis=200 && rmmod sfu_test
}

storm() {
	cp "$programs/libplugin-sframe.so" storm.so
	in_cgroup storms timeout 20 "$programs/storm" ./storm.so
	[ $? = 124 ]
}

failed_forks() {
	in_cgroup storms "$programs/failed_fork" 100
}

cold_stacks() {
	in_cgroup storms "$programs/cold" fork 200
}

use_library() {
	# These three expect whole stacks, which they will often not get.
	jit fork_and_exec
	jit damage
	timeout 20 backtrace storm 300 "$programs/libplugin.so"
	example-profiler >/dev/null
}

freeze_and_stop() {
	echo 1 >"$cgroups"/storms/cgroup.freeze
	sleep 3
	echo 0 >"$cgroups"/storms/cgroup.freeze
	xargs kill -STOP <"$cgroups"/storms/cgroup.procs
	sleep 3
	xargs kill -CONT <"$cgroups"/storms/cgroup.procs
}

run_out_of_memory() {
	echo 1 >/proc/sys/vm/drop_caches
	in_cgroup small tail /dev/zero
	[ $? = 137 ]
}

unplug_cpu() {
	local online=/sys/devices/system/cpu/cpu$((2 + RANDOM % 2))/online

	echo 0 >"$online" && sleep 2 && echo 1 >"$online"
}

truncate_and_unmount() {
	mount -t tmpfs none disk
	cp "$programs/libmany-sframe.so" disk/shrinks.so
	timeout 3 "$programs/greedy" map disk/shrinks.so &
	sleep "0.$((RANDOM % 10))"
	truncate -s $((RANDOM * 4)) disk/shrinks.so
	wait
	eventually umount disk
}

never_answer() {
	timeout 12 "$programs/silent" silent "$programs/libtenth.so" &
	sleep 2
	timeout 6 "$programs/greedy" map silent/{0,1,2,3}
	wait
	eventually umount silent
}

kill_daemon() {
	timeout -s KILL $((5 + RANDOM % 30)) sframed
	[ $? = 137 ]
}

change_budget() {
	set_parameter table_budget_mb $((RANDOM % 3 ? 64 : RANDOM % 2))
}

# The module is busy for as long as there is a daemon, so that has to pause.
reload() {
	local tries=0

	touch reloading
	until timeout -s KILL 300 rmmod sframe_unwind; do
		[ $? = 1 ] || touch hung
		((++tries < 200)) || break
		sleep 0.2
	done
	insmod "$install/sframe_unwind.ko" idle_grace_ms=1000
	rm reloading
	((tries < 200))
}

unless_reloading() {
	[ ! -e reloading ] && "$1"
}

daemon() { unless_reloading kill_daemon; }
library() { unless_reloading use_library; }
fuse() { unless_reloading never_answer; }

actions=(0:sample_with_perf 0:sample_with_bpf 5:send_nmis 0:storm 2:cold_stacks
	10:library 20:freeze_and_stop 60:run_out_of_memory 30:unplug_cpu
	10:truncate_and_unmount 30:fuse 1:daemon 15:change_budget 45:reload 20:failed_forks)

everything() {
	local action

	expect "$(nproc)" -ge 4
	mount -t cgroup2 none "$cgroups"
	echo +memory >"$cgroups"/cgroup.subtree_control
	mkdir "$cgroups"/{storms,small} disk silent
	echo 16M >"$cgroups"/small/memory.max
	load_exactly idle_grace_ms=1000
	for action in "${actions[@]}"; do
		keep "${action%:*}" "${action#*:}"
	done
	sleep $((${SFU_MINUTES:-30} * 60))
	touch stop
	wait
	sort actions | uniq -c | xargs | note
	test ! -e hung
	for action in "${actions[@]#*:}"; do
		grep -qx "$action" actions || tail -vn 5 "$action.log" >>never
	done
	[ ! -e never ] || expect "$(cat never)" = ""
}

still_works() {
	load
	start_daemon
	stack_is "$whole_chain" "$programs/chain"
}

check "everything at once" everything
check "stacks are whole afterwards" still_works
finish_in_guest
