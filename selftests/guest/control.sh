#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Fetching tables and keeping code maps current, when files and mappings misbehave.
# shellcheck source=selftests/lib/profilers.sh
. "$(dirname "$0")/../lib/profilers.sh"

tracing=/sys/kernel/tracing

before_each() {
	end_background
}

stay_mapped() {
	in_background odd_maps "$@" >said
	eventually grep -q ready said
}

# start_tracing KERNEL_FUNCTION: into "$tracing"/trace, until stop_tracing.
start_tracing() {
	echo "p:sfu/called $1" >"$tracing"/kprobe_events
	echo 1 >"$tracing"/events/sfu/enable
	echo >"$tracing"/trace
}

stop_tracing() {
	cat "$tracing"/trace >trace
	echo 0 >"$tracing"/events/enable
	echo >"$tracing"/kprobe_events
}

pin_outlasts_inode() {
	load
	cp "$programs/chain-static" program
	sframectl convert program -o table >/dev/null
	sframectl load program table
	# Other inodes are to take the memory that this one has had.
	sync
	for _ in 1 2 3; do
		echo 3 >/proc/sys/vm/drop_caches
		sleep 0.3
	done
	find /usr/lib -size +1G
	stack_is "leaf middle outer main [^ ]+ [^ ]+ _start" ./program
	counter_is tables_shared -ge 1
	counter_is tables_resident = 1
	sframectl load --remove program
	counter_is table_bytes = 0
}

# Each round takes its first stack a little later, across the moment of the stop.
ftrace_while_stopping() {
	local delay walks

	load idle_grace_ms=0
	echo 1 >"$tracing"/options/userstacktrace
	for delay in 0 0.0{0{1,2,4},1,2,4,8}; do
		set_parameter always_on 1
		eventually counter_is tracking = 1
		set_parameter always_on 0
		sleep "$delay"
		echo 1 >"$tracing/events/syscalls/sys_enter_newfstatat/enable"
		walks=$(counter walks)
		eventually walks_since "$walks"
		echo 0 >"$tracing"/events/enable
		eventually counter_is tracking = 0
	done
	echo 0 >"$tracing"/options/userstacktrace
}

walks_since() {
	test -e . && counter_is walks -gt "$1"
}

no_grace_period_under_mmap_lock() {
	load
	start_tracing synchronize_rcu
	echo 'write == 1' >"$tracing"/events/mmap_lock/filter
	echo 1 | tee "$tracing"/events/mmap_lock/*{returned,released}/enable
	odd_maps register 1500
	stop_tracing
	echo 0 >"$tracing"/events/mmap_lock/filter
	expect "$(awk '!/odd_maps/ { next } /_returned/ { held = 1 } /_released/ { held = 0 }
		/called/ { waits[held]++ } END { print waits[1] + 0, waits[0] + 0 }' trace)" \
		"~" '^0 [1-9]'
}

jit_views() {
	running always_on=1
	warm_up odd_maps views 1
	warm_up mark
	mark
	odd_maps views 50
	moved files = 0
	moved waits = 0
	odd_maps shared "$programs/libplugin-sframe.so"
	eventually table_is_resident "memfd:library (deleted)"
}

touched_while_converted() {
	local pid

	running always_on=1
	fresh "$programs/chain" program
	mkfifo bytes
	signal_daemon STOP
	in_background ./program input <>bytes
	pid=$!
	eventually grep -q pipe_read "/proc/$pid/stack"
	touch program
	signal_daemon CONT
	sframectl sync
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" -g -p "$pid" -- sh -c 'for i in 1 2 3; do echo >bytes; sleep 1; done'
	expect "$(stacks | tail -n 1)" "~" "^$whole_chain\$"
}

vmalloc_mb() {
	awk '/^VmallocUsed/ { print int($2 / 1024) }' /proc/meminfo
}

# Its first page has the header of an SFrame section of 15 MiB.
make_large_section() {
	python3 - >"$1" <<-'PYTHON'
		import struct, sys
		size = 15 << 20
		elf = b"\x7fELF\2\1\1".ljust(16, b"\0")
		elf += struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
		elf += struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, size + 512, size + 512, 4096)
		elf += struct.pack("<IIQQQQQQ", 0x6474E554, 4, 512, 512, 512, size, size, 8)
		header = struct.pack("<HBBBbbBIIIII", 0xDEE2, 2, 1, 3, 0, -8, 0, 1, 1, size - 48, 0, 20)
		sys.stdout.buffer.write((elf.ljust(512, b"\0") + header).ljust(size + 512, b"\0"))
	PYTHON
}

# With this budget, files' own sections may take 32 MiB in all.
building_is_bounded() {
	local before user

	load always_on=1 table_budget_mb=16 others_wait_ms=10
	make_large_section large
	mount_silent "$(realpath --relative-to "$programs" large)"
	before=$(vmalloc_mb)
	for user in {1..8}; do
		greedy $((1000 + user)) map silent/$((2 * user - 1))
	done
	counter_is allocations_failed -ge 6
	expect $(($(vmalloc_mb) - before)) -ge 28
	expect $(($(vmalloc_mb) - before)) -le 34
	unmount_silent
}

grown_into_library() {
	running
	stack_is "[^ ]+ grow_into main $start" odd_maps grow "$programs/libplugin.so"
}

# The process has let go of the file, so the module has the last reference.
daemon_closes_no_file() {
	running always_on=1
	mount_silent libplugin.so
	signal_daemon STOP
	stay_mapped unmap silent/picky
	start_tracing fuse_release
	signal_daemon CONT
	eventually table_is_resident silent/picky
	eventually grep -q 'kworker.*called' "$tracing"/trace
	stop_tracing
	expect "$(grep -c -- "-$(daemon_pid) .*called" trace)" = 0
	kill "$(<silent.pid)"
	eventually umount silent
}

# As AppArmor does for a program that its parent may run but not read.
opener_may_not_read() {
	mountpoint -q /sys/kernel/security || mount -t securityfs none /sys/kernel/security || true
	grep -qs landlock /sys/kernel/security/lsm || skip "this kernel has no Landlock"
	load
	start_daemon
	mkdir allowed
	fresh "$programs/libplugin.so" allowed/library.so
	stay_mapped confined allowed allowed/library.so
	mv allowed/library.so .
	set_parameter always_on 1
	eventually table_is_resident "$work/library.so"
}

overlay_names() {
	running always_on=1
	mkdir lower upper scratch merged
	fresh "$programs/libplugin.so" lower/library.so
	mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=scratch merged
	greedy 1000 map merged/library.so
	eventually table_is_resident "$work/merged/library.so"
	let_go
	eventually umount merged
}

# Past a thousand, they are counted on each CPU.
many_cuts() {
	load defer_ms=0
	# shellcheck disable=SC2016 # for the inner shell
	record -e "$traced" --filter 'comm != "sh"' -g -- sh -c \
		'{ head -c 1500 /dev/zero; sleep 3; head -c 1500 /dev/zero; } | $0 input' \
		"$programs/chain-static"
	expect "$(table_of /chain-static cut_stacks)" = 3000
}

check "a pinned table outlasts its file's inode" pin_outlasts_inode
check "ftrace switches tracking on, also while it is going off" ftrace_while_stopping
check "no grace period is awaited under the mmap lock" no_grace_period_under_mmap_lock
check "a JIT's views of a memfd are not files" jit_views
check "a file that is touched meanwhile gets its table" touched_while_converted
check "one total bounds the memory for building tables" building_is_bounded
check "code that mremap() grows into a library's place" grown_into_library
check "sframed never does a file's last close" daemon_closes_no_file
check "a file that its opener may not read again" opener_may_not_read
check "a file on overlayfs has the name that /proc shows" overlay_names
check "many cuts in one file are all counted" many_cuts
finish_in_guest
